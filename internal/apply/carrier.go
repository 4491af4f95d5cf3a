package apply

import (
	"context"
	"errors"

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

// Capacity is how much one call may carry. Items may change from call to call, up to MaxItems.
type Capacity struct{ Items, MaxItems, Bytes int }

// Answer is what came back for one request: a Response with a 2xx status, or else an Err.
type Answer struct {
	Response *servicenow.Response
	Err      error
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

// errNotSent hands a request back unsent, to wait its turn again.
var errNotSent = errors.New("not sent")

// Direct returns the Carrier that makes each request as it is.
func Direct(client *servicenow.Client) Carrier { return direct{client} }

type direct struct{ client *servicenow.Client }

func (direct) Capacity() Capacity { return Capacity{Items: 1, MaxItems: 1} }

func (d direct) Carry(ctx context.Context, requests []servicenow.Request) ([]Answer, error) {
	resp, err := d.client.Send(ctx, requests[0])
	return []Answer{{Response: resp}}, err
}
