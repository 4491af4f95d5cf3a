package apply

import (
	"context"
	"errors"
	"net/http"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Carrier takes write requests to the instance. One for a bulk API joins their bodies into a payload, and splits the
// answer up again. It must be safe for concurrent use.
type Carrier interface {
	// Carry makes one call, and returns either an answer for each request, in order, or the failure of the whole call.
	// No two of the requests are for one key.
	Carry(ctx context.Context, requests []servicenow.Request) ([]Answer, error)
	Capacity() Capacity
}

// Capacity is how much one call may carry.
type Capacity struct {
	// Items counts each request by its Weight. It may change from call to call, up to MaxItems.
	Items, MaxItems, Bytes int
	// Worthwhile, if known, is how many Items it takes to make up for the cost of a call itself.
	Worthwhile int
	// Regroups is for calls too large to be repeated one request at a time. A message whose call failed then shares the next
	// one too, and its calls shrink step by step if they keep failing.
	Regroups bool
}

// Answer is what came back for one request: a Response with a 2xx status, or else an Err. That is a
// *servicenow.Error, an Outage, ErrNotSent or an *Unserviced; a Write's check must pass the last on unchanged.
type Answer struct {
	Response *servicenow.Response
	Err      error
	// echo is set for all but the first request of a call that failed as a whole.
	echo bool
}

func (a Answer) status() int {
	if a.Response != nil {
		return a.Response.Status
	}
	if failure := asFailure(a.Err); failure != nil {
		return failure.Status
	}
	return 0
}

// showsEnd reports whether the instance itself has said that it is done with the request. After a broken connection, or
// an error from anything that stands before the instance, the request may be running or yet to start.
func (a Answer) showsEnd() bool {
	if left, unserviced := errors.AsType[*Unserviced](a.Err); unserviced {
		return left.Ended
	}
	failure := asFailure(a.Err)
	return a.Response != nil || (failure != nil && failure.Status == http.StatusInternalServerError && failure.Message != "")
}

// ErrNotSent, as an Answer's Err or the failure of a whole call, hands requests back that certainly did nothing. They
// are tried again after a back-off, and it counts neither as an attempt nor towards an outage.
var ErrNotSent = errors.New("not sent")

// Unserviced is the Answer's Err for a request that a call ended without a verdict on, as when it ran out of time or
// another request spoilt the payload. The message is tried again at once, and by itself if that has happened twice.
type Unserviced struct {
	// MayHaveRun makes the outcome unknown, as a lost answer does.
	MayHaveRun bool
	// Alone gives the message a call of its own from the next try on, as for finding the request that spoilt a payload.
	// Under Capacity.Regroups it gives it a smaller one.
	Alone bool
	// Ended says that the instance has answered the whole call, so that nothing of it can still be running.
	Ended bool
}

func (*Unserviced) Error() string {
	return "the instance ended the batch before it had answered this item"
}

// Direct returns the Carrier that makes each request as it is.
func Direct(client *servicenow.Client) Carrier { return direct{client} }

type direct struct{ client *servicenow.Client }

func (direct) Capacity() Capacity { return Capacity{Items: 1, MaxItems: 1} }

func (d direct) Carry(ctx context.Context, requests []servicenow.Request) ([]Answer, error) {
	resp, err := d.client.Send(ctx, requests[0])
	return []Answer{{Response: resp}}, err
}
