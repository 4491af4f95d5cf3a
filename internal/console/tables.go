package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/status/live"
)

// tableName needs a stream or an input only where several tables have the alias.
type tableName struct {
	Stream string `json:"stream"`
	Input  string `json:"input"`
	Alias  string `json:"table"`
}

type (
	resendRequest struct {
		tableName
		capture.Ask
	}
	cancelRequest struct {
		tableName
		resendID
	}
	resendID struct {
		ID string `json:"id"`
	}
	done struct{}
)

func (c *Console) pause(ctx context.Context, name tableName) (done, *refusal) {
	return done{}, c.at(name, func(desk live.Desk) error { return desk.Pause(ctx, name.Alias) })
}

func (c *Console) resume(ctx context.Context, name tableName) (done, *refusal) {
	return done{}, c.at(name, func(desk live.Desk) error { return desk.Resume(ctx, name.Alias) })
}

func (c *Console) cancel(ctx context.Context, request cancelRequest) (done, *refusal) {
	return done{}, c.at(request.tableName, func(desk live.Desk) error { return desk.Cancel(ctx, request.Alias, request.ID) })
}

func (c *Console) resend(ctx context.Context, request resendRequest) (stored resendID, refused *refusal) {
	if request.IDs != nil && len(request.IDs) == 0 {
		return stored, refuse(http.StatusBadRequest, "ids is empty; give at least one, or leave it out to send every row")
	}
	selection, err := request.Selection()
	if err != nil {
		return stored, refuse(http.StatusBadRequest, "%v", err)
	}
	refused = c.at(request.tableName, func(desk live.Desk) (err error) {
		stored.ID, err = desk.Resend(ctx, request.Alias, selection)
		return err
	})
	return stored, refused
}

// serveRequests tells `resend --wait` what has become of a table's requests. It needs no token and reads the cache, so
// callers take turns. An answer cannot be reused, since a command looks in it for what it has just stored.
func (c *Console) serveRequests(w http.ResponseWriter, r *http.Request) {
	if c.reading.Lock(r.Context()) != nil {
		return // The caller has gone.
	}
	query := r.URL.Query()
	name := tableName{Stream: query.Get("stream"), Input: query.Get("input"), Alias: query.Get("table")}
	var standing checkpoint.Standing
	refused := c.at(name, func(desk live.Desk) (err error) {
		standing, err = desk.Standing(r.Context(), name.Alias)
		return err
	})
	c.reading.Unlock()
	if refused != nil {
		refused.send(w)
		return
	}
	for i, resend := range standing.Resends {
		standing.Resends[i].Failure = c.registry.Public(resend.Failure)
	}
	answer(w, http.StatusOK, standing)
}

// at makes a call at the desk of the table with a name.
func (c *Console) at(name tableName, call func(live.Desk) error) *refusal {
	in, table, refused := c.find(name)
	if refused != nil {
		return refused
	}
	desk, err := in.DeskOf(table)
	if err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	switch err := call(desk); {
	case err == nil:
		return nil
	case errors.Is(err, checkpoint.ErrNoSuchResend):
		return refuse(http.StatusNotFound, "%v", err)
	case errors.Is(err, capture.ErrNeedsStamps):
		return refuse(http.StatusBadRequest, "%v", err)
	case errors.Is(err, checkpoint.ErrTooManyResends):
		return refuse(http.StatusConflict, "%v", err)
	default:
		return refuse(http.StatusServiceUnavailable, "%s", live.WithoutURLSecrets(err.Error()))
	}
}

func (c *Console) find(name tableName) (input *live.Input, table *capture.TableConfig, _ *refusal) {
	if name.Alias == "" {
		return nil, nil, refuse(http.StatusBadRequest, `no table is named; give its alias, as in {"table": "incident"}`)
	}
	for _, in := range c.registry.Inputs() {
		for i := range in.Config.Tables {
			if in.Config.Tables[i].Alias != name.Alias || !matches(name.Stream, in.Stream) || !matches(name.Input, in.Label) {
				continue
			}
			if table != nil {
				return nil, nil, refuse(http.StatusConflict, "several tables have the alias %s; add the stream and the input that status gives", name.Alias)
			}
			input, table = in, &in.Config.Tables[i]
		}
	}
	if table == nil {
		return nil, nil, refuse(http.StatusNotFound, "this process has no table %.100q there; `snconnect status` lists those it has", name.Alias)
	}
	return input, table, nil
}
