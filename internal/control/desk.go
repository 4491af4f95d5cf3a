package control

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

// desk takes the requests for one table.
type desk interface {
	pause(ctx context.Context) error
	resume(ctx context.Context) error
	// resend returns the ids of those that were stored, even after a failure.
	resend(ctx context.Context, asks []capture.Ask) ([]string, error)
	cancel(ctx context.Context, id string) error
	standing(ctx context.Context) (checkpoint.Standing, error)
}

// cacheDesk stores requests itself.
type cacheDesk struct {
	inbox *checkpoint.Inbox
	key   string
}

func (d cacheDesk) pause(ctx context.Context) error  { return d.inbox.Pause(ctx, d.key) }
func (d cacheDesk) resume(ctx context.Context) error { return d.inbox.Resume(ctx, d.key) }

func (d cacheDesk) resend(ctx context.Context, asks []capture.Ask) (ids []string, err error) {
	selections := make([]checkpoint.Selection, len(asks))
	for i, ask := range asks {
		if selections[i], err = ask.Selection(); err != nil {
			return nil, err
		}
	}
	return d.inbox.Resend(ctx, d.key, selections...)
}

func (d cacheDesk) cancel(ctx context.Context, id string) error {
	_, err := d.inbox.Cancel(ctx, d.key, id)
	return err
}

func (d cacheDesk) standing(ctx context.Context) (checkpoint.Standing, error) {
	return d.inbox.Standing(ctx, d.key)
}

// processDesk hands requests to the process that holds the cache.
type processDesk struct {
	client *Client
	table  tableName
}

// tableName is how the console's routes name a table.
type tableName struct {
	Stream string `json:"stream,omitempty"`
	Input  string `json:"input,omitempty"`
	Alias  string `json:"table"`
}

func (d processDesk) pause(ctx context.Context) error {
	return d.client.post(ctx, "pause", d.table, &struct{}{})
}

func (d processDesk) resume(ctx context.Context) error {
	return d.client.post(ctx, "resume", d.table, &struct{}{})
}

func (d processDesk) resend(ctx context.Context, asks []capture.Ask) (ids []string, err error) {
	for _, ask := range asks {
		var answer struct{ ID string }
		err := d.client.post(ctx, "resend", struct {
			tableName
			capture.Ask
		}{d.table, ask}, &answer)
		if err != nil && len(ids) > 0 {
			// The cause is left out of the chain, or a caller might store all of them again another way.
			return ids, fmt.Errorf("only %d of the %d requests for these ids were stored: %v", len(ids), len(asks), err)
		}
		if err != nil {
			return nil, err
		}
		ids = append(ids, answer.ID)
	}
	return ids, nil
}

func (d processDesk) cancel(ctx context.Context, id string) error {
	return d.client.post(ctx, "cancel", struct {
		tableName
		ID string `json:"id,omitempty"`
	}{d.table, id}, &struct{}{})
}

func (d processDesk) standing(ctx context.Context) (standing checkpoint.Standing, err error) {
	query := url.Values{"stream": {d.table.Stream}, "input": {d.table.Input}, "table": {d.table.Alias}}
	err = d.client.call(ctx, http.MethodGet, "requests", query, nil, &standing)
	return standing, err
}
