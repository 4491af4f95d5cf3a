package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// A Reader's requests go through the cache like a command's. So each is stored when its method returns, and reaches the table
// whichever process reads it, and whenever. With a cache that processes share, that takes a second.

// ErrUnknownTable is a request for a table that the reader does not have.
var ErrUnknownTable = errors.New("no table has the alias")

// ErrNeedsStamps is a resend by time of a table that is only ever copied whole.
var ErrNeedsStamps = errors.New("a table with full_refresh_interval is read without stamps, so since and until do not apply; use a query")

// CheckResend refuses a selection that the table cannot be asked for.
func (t *TableConfig) CheckResend(selection checkpoint.Selection) error {
	if t.FullRefresh > 0 && (selection.From != servicenow.Beginning || selection.Cut != 0) {
		return ErrNeedsStamps
	}
	return nil
}

func (r *Reader) tableOf(alias string) (*table, error) {
	for _, t := range r.tables {
		if t.conf.Alias == alias {
			return t, nil
		}
	}
	return nil, fmt.Errorf("%w %.100q", ErrUnknownTable, alias)
}

// Resend asks for a selection of a table's rows to be sent again beside its changes, and returns the request's id.
func (r *Reader) Resend(ctx context.Context, alias string, selection checkpoint.Selection) (id string, err error) {
	t, err := r.tableOf(alias)
	if err == nil {
		err = t.conf.CheckResend(selection)
	}
	if err != nil {
		return "", err
	}
	ids, err := r.inbox.stored.Resend(ctx, t.asked.key, selection)
	if err != nil {
		return "", err
	}
	return ids[0], nil
}

// Cancel ends the resend with an id, or all of a table's if that is empty.
func (r *Reader) Cancel(ctx context.Context, alias, id string) error {
	t, err := r.tableOf(alias)
	if err == nil {
		_, err = r.inbox.stored.Cancel(ctx, t.asked.key, id)
	}
	return err
}

// Pause stops all reading of a table, its resends included, until Resume.
func (r *Reader) Pause(ctx context.Context, alias string) error {
	t, err := r.tableOf(alias)
	if err != nil {
		return err
	}
	return r.inbox.stored.Pause(ctx, t.asked.key)
}

// Resume carries on from the table's checkpoint.
func (r *Reader) Resume(ctx context.Context, alias string) error {
	t, err := r.tableOf(alias)
	if err != nil {
		return err
	}
	return r.inbox.stored.Resume(ctx, t.asked.key)
}

// Standing says what has become of a table's requests.
func (r *Reader) Standing(ctx context.Context, alias string) (checkpoint.Standing, error) {
	t, err := r.tableOf(alias)
	if err != nil {
		return checkpoint.Standing{}, err
	}
	return r.inbox.stored.Standing(ctx, t.asked.key)
}

// Ask is a resend as a person words it, and as the console's route takes it. The zero value is every row.
type Ask struct {
	IDs []string `json:"ids,omitempty"`
	// Since is inclusive and Until exclusive, in any spelling that ParseTime reads.
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
	Query string `json:"query,omitempty"`
	// DeleteMissing sends a delete for each of the IDs whose row has gone or left the filter, even if the table's settings call
	// for none. A table that sends no deletes of its own gets tombstones.
	DeleteMissing bool `json:"delete_missing,omitempty"`
	// Class takes those deletes to the topic of a class, under subclass_fields. A row that has left the class gets one too.
	Class string `json:"class,omitempty"`
}

// maxIDLength is that of the longest column that the instance can index.
const maxIDLength = 255

// Selection refuses what cannot be meant, or cannot be stored as one request.
func (a Ask) Selection() (checkpoint.Selection, error) {
	selection := checkpoint.Selection{
		From: servicenow.Beginning, Query: strings.TrimSpace(a.Query), DeleteMissing: a.DeleteMissing, Class: a.Class,
	}
	var err error
	if strings.TrimSpace(a.Since) != "" {
		if selection.From, err = parseStamp(a.Since); err != nil {
			return selection, fmt.Errorf("since: %w", err)
		}
	}
	if strings.TrimSpace(a.Until) != "" {
		if selection.Cut, err = parseStamp(a.Until); err != nil {
			return selection, fmt.Errorf("until: %w", err)
		}
		if selection.Cut <= max(selection.From, 0) {
			return selection, fmt.Errorf("until (%v UTC) leaves no row to send; it is exclusive, and must be later than since", selection.Cut)
		}
	}
	if _, err := servicenow.ParseFilter(selection.Query); err != nil {
		return selection, fmt.Errorf("query: %w", err)
	}
	for _, id := range a.IDs {
		if id = strings.TrimSpace(id); id == "" || len(id) > maxIDLength {
			return selection, fmt.Errorf("an id has %d bytes, and must have 1 to %d", len(id), maxIDLength)
		}
		selection.IDs = append(selection.IDs, id)
	}
	slices.Sort(selection.IDs)
	selection.IDs = slices.Compact(selection.IDs)
	if a.DeleteMissing && len(a.IDs) == 0 {
		return selection, errors.New("only rows that are named by id can be found missing; give ids, or run `snconnect verify --repair`")
	}
	if a.Class != "" && !a.DeleteMissing {
		return selection, errors.New("class says where deletes go, so it needs delete_missing")
	}
	return selection, selection.Check()
}

func parseStamp(text string) (servicenow.Stamp, error) {
	at, err := ParseTime(text)
	return servicenow.StampOf(at), err
}
