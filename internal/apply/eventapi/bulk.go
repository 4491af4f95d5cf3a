package eventapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// maxEvents weighs the cost of a call against the events that are repeated when one goes wrong. No limit is documented.
	maxEvents    = 200
	maxCallBytes = 2 << 20

	bodyStart, bodyEnd = `{"records":[`, `]}`

	role = "evt_mgmt_integration"
	// Remedy is for a refusal of every event.
	Remedy = "events need the Event Management plugin, and the role " + role
)

var errNoCount error = servicenow.Malformed("it does not count the events that were sent")

// bulk is the apply.Carrier. Each request that it gets is a whole call for one event.
type bulk struct {
	client *servicenow.Client
	// size falls when a gateway finds a call too large.
	size atomic.Int64
}

func newBulk(client *servicenow.Client) *bulk {
	b := &bulk{client: client}
	b.size.Store(maxEvents)
	return b
}

func post(events ...[]byte) servicenow.Request {
	body := slices.Concat([]byte(bodyStart), bytes.Join(events, []byte(",")), []byte(bodyEnd))
	return servicenow.Request{Method: http.MethodPost, Path: Path, Body: body}
}

// SendNothing makes a call without events, which tries the plugin and the role and stores nothing.
func SendNothing(ctx context.Context, client *servicenow.Client) error {
	resp, err := client.Send(ctx, post())
	if err != nil {
		return err
	}
	if _, ok := countIn(resp.Body); !ok {
		return errNoCount
	}
	return nil
}

// MayWantAnEvent reports whether a failure of SendNothing can be the instance's way with a call that holds no event.
func MayWantAnEvent(err error) bool {
	failure, ok := errors.AsType[*servicenow.Error](err)
	if !ok || blamesUser(err) {
		return false
	}
	return errors.Is(err, errNoCount) || (failure.FromInstance && failure.Status == http.StatusInternalServerError) ||
		says(failure, aboutTheBody)
}

// blamesUser is only a hint for a call with events, whose values a refusal may quote.
func blamesUser(err error) bool {
	failure, ok := errors.AsType[*servicenow.Error](err)
	return ok && (failure.Status == http.StatusForbidden || says(failure, aboutTheUser))
}

var (
	aboutTheBody = regexp.MustCompile(`(?i)payload|json\b|records|empty|malformed|\bno events?\b|at least one`)
	aboutTheUser = regexp.MustCompile(`(?i)role|plugin|authori[sz]|permission|privilege|access|denied|forbidden`)
	// aboutTheSetup is what no event's own refusal says.
	aboutTheSetup = regexp.MustCompile(`(?i)evt_mgmt_integration|does not represent any resource`)
)

func says(failure *servicenow.Error, words *regexp.Regexp) bool {
	message, detail := failure.Words()
	return words.MatchString(message + " " + detail)
}

func (b *bulk) Capacity() apply.Capacity {
	return apply.Capacity{Items: int(b.size.Load()), MaxItems: maxEvents, Bytes: maxCallBytes, Regroups: true}
}

func (b *bulk) Carry(ctx context.Context, requests []servicenow.Request) ([]apply.Answer, error) {
	events := make([][]byte, len(requests))
	for i, req := range requests {
		events[i] = req.Body[len(bodyStart) : len(req.Body)-len(bodyEnd)]
	}
	resp, err := b.client.Send(ctx, post(events...))
	if failure, ok := errors.AsType[*servicenow.Error](err); ok && servicenow.IsRefusal(err) {
		return nil, b.explain(ctx, failure, len(events))
	}
	if err != nil {
		return nil, err
	}
	switch stored, ok := countIn(resp.Body); {
	case !ok || stored > len(events):
		return nil, b.client.FailureInside(resp, errNoCount)
	case stored == len(events):
		return slices.Repeat([]apply.Answer{{Response: resp}}, len(events)), nil
	case stored > 0:
		return nil, newShortCall(stored)
	case len(events) > 1:
		return nil, &apply.Unserviced{Alone: true, Ended: true}
	}
	return []apply.Answer{{Response: resp, Err: errNotStored}}, nil
}

// explain tells a refusal of the user from one of an event, though both may be a 400, by what a call without events gets.
func (b *bulk) explain(ctx context.Context, failure *servicenow.Error, events int) error {
	if failure.Status == http.StatusRequestEntityTooLarge && events > 1 {
		b.size.Store(min(b.size.Load(), int64(events+1)/2))
		return &apply.Unserviced{Alone: true, Ended: true}
	}
	if failure.Kind == servicenow.KindTableDenied {
		return apply.Outage(servicenow.ByRole(failure, role))
	}
	general := apply.Outage(fmt.Errorf("%w; %s", failure, Remedy))
	if says(failure, aboutTheSetup) {
		return general
	}
	switch empty := SendNothing(ctx, b.client); {
	case !MayWantAnEvent(empty) && (apply.SameRefusal(failure, empty) || blamesUser(empty) || servicenow.IsTransient(empty)):
		return general
	case events > 1:
		return &apply.Unserviced{Alone: true, Ended: true}
	case apply.SameRefusal(failure, empty), blamesUser(failure), !failure.GivesReason():
		return apply.Denial(failure)
	}
	return apply.Reject(apply.Classify(failure), "%w", failure)
}

var firstNumber = regexp.MustCompile(`\d+`)

// countIn reads {"result":{"Default Bulk Endpoint":"2 events were inserted"}}, whatever the words.
func countIn(body []byte) (count int, ok bool) {
	var answer struct {
		Result struct {
			Count string `json:"Default Bulk Endpoint"`
		} `json:"result"`
		Status string `json:"status"`
	}
	if json.Unmarshal(body, &answer) != nil || answer.Status == "failure" {
		return 0, false
	}
	count, err := strconv.Atoi(firstNumber.FindString(answer.Result.Count))
	return count, err == nil
}
