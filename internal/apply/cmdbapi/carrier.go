package cmdbapi

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// carrier joins payloads into a call. Each answer's body is a share.
type carrier struct {
	api  api
	path string
	size *callSize
}

func (c carrier) Capacity() apply.Capacity { return c.size.capacity() }

func (c carrier) Carry(ctx context.Context, requests []servicenow.Request) ([]apply.Answer, error) {
	payloads := make([]payload, len(requests))
	for i, req := range requests {
		_ = json.Unmarshal(req.Body, &payloads[i]) // A write has encoded it.
	}
	call := join(payloads)
	req, began := c.api.request(c.path, encode(call.payload)), time.Now()
	req.OnSlot = func() { began = time.Now() }
	resp, err := c.api.client.Send(ctx, req)
	if err != nil {
		return nil, c.failed(ctx, call, err)
	}
	c.size.took(len(call.Items), time.Since(began))
	all, err := c.api.readResults(resp)
	if err != nil {
		return nil, err
	}
	if err := c.checkSource(ctx, call.payload, all); err != nil {
		return nil, apply.Outage(err)
	}
	answers := make([]apply.Answer, len(requests))
	for i, own := range call.split(all) {
		own.DryRun = c.path == dryRunPath
		answers[i].Response = &servicenow.Response{Status: resp.Status, Body: encode(own)}
	}
	return answers, nil
}

// failed returns the error for the messages of a call that failed as a whole.
func (c carrier) failed(ctx context.Context, call *joined, err error) error {
	switch kind := servicenow.KindOf(err); {
	case errors.Is(err, servicenow.ErrTimeout), kind == servicenow.KindTooBig:
		c.size.tooMany(len(call.Items))
	case kind == servicenow.KindTableDenied:
		return servicenow.ByRole(err, roles)
	case servicenow.IsRefusal(err) && c.api.isBlamed(err.Error(), call.payload):
		return apply.Outage(c.api.wrongSource(err.Error()))
	case servicenow.IsRefusal(err):
		if err := c.api.probe(ctx); err != nil {
			return apply.Outage(err)
		}
		if call.messages > 1 {
			return &apply.Unserviced{Alone: true, Ended: true}
		}
		if kind != servicenow.KindRefused { // The dry run works, so the table or record that is missing is the message's.
			return apply.Reject(apply.ClassRefused, "%w", err)
		}
	}
	return err
}

// checkSource returns an error if the data source may be why a whole payload failed. The API reports that as each item's own fault.
func (c carrier) checkSource(ctx context.Context, sent payload, all results) error {
	if slices.ContainsFunc(all.Items, result.written) {
		return nil
	}
	doubt, isInDoubt := all.doubtOfSource()
	switch {
	case !isInDoubt:
		return nil
	case doubt.Code == invalidInputData && c.api.isBlamed(doubt.Message, sent):
		return c.api.wrongSource(c.api.client.Quote(doubt.String()))
	}
	return c.api.probe(ctx)
}
