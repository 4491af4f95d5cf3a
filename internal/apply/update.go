package apply

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

func (j *job) update(ctx context.Context) (Outcome, error) {
	if d := j.updateDoubt; d != nil {
		noted, err := j.journalShowsWrite(ctx, d)
		if err != nil {
			return "", err
		}
		if noted {
			j.foundOut = true
			j.rememberNotes(d.since)
			return Updated, nil
		}
	}
	req, err := j.recordRequest(ctx, http.MethodPatch)
	if err != nil {
		return "", err
	}
	if j.op == Put || (j.op != Patch && j.w.conf.UpdateMethod == Put) {
		req.Method = http.MethodPut
	}
	fields := slices.Clone(j.fields)
	for i, f := range fields {
		if _, isChoice := j.table.choices.Load(f.name); isChoice && f.value == "" {
			fields[i].value = clearChoice
		}
	}
	req.Query, req.Body = writeQuery(j.w.conf, fields), encode("", fields)

	var record body
	began := time.Now()
	err = j.send(ctx, verbUpdate, req, &j.updateDoubt, func(resp *servicenow.Response) (err error) {
		if record, err = parseRecord(resp, http.StatusOK); err != nil {
			return err
		}
		if id := record.text("sys_id"); id == "" {
			return j.explainBlank(ctx, j.target)
		} else if !strings.EqualFold(id, j.target) {
			return servicenow.Malformed("it holds another record")
		}
		return nil
	})
	switch {
	case err == nil:
		j.rememberNotes(began)
		return j.stored(Updated, fields, record)
	case servicenow.KindOf(err) == servicenow.KindNotFound:
		return j.missing(ctx, err)
	default:
		return "", refusal(err)
	}
}

func (j *job) delete(ctx context.Context) (Outcome, error) {
	req, err := j.recordRequest(ctx, http.MethodDelete)
	if err != nil {
		return "", err
	}
	err = j.send(ctx, verbDelete, req, &j.updateDoubt, func(resp *servicenow.Response) error {
		if resp.Status != http.StatusNoContent {
			return servicenow.Malformed("its status is " + strconv.Itoa(resp.Status) + ", not 204")
		}
		return nil
	})
	switch {
	case err == nil:
		return Deleted, nil
	case servicenow.KindOf(err) == servicenow.KindNotFound:
		return j.missing(ctx, err)
	default:
		return "", refusal(err)
	}
}

func (j *job) recordRequest(ctx context.Context, method string) (servicenow.Request, error) {
	if err := j.outlast(ctx, j.updateDoubt); err != nil {
		return servicenow.Request{}, err
	}
	path, err := servicenow.RecordPath(j.table.name, j.target)
	if err != nil {
		return servicenow.Request{}, &verdict{ClassInvalid, err}
	}
	return servicenow.Request{Method: method, Path: path}, nil
}

// missing is what follows when there is no record to change.
func (j *job) missing(ctx context.Context, cause error) (Outcome, error) {
	policy := j.w.conf.OnNotFound
	if j.op != Delete && j.written == nil && !j.collided && (j.op == Upsert || policy == NotFoundCreate) {
		return j.create(ctx)
	}
	if err := j.checkRowsVisible(ctx); err != nil {
		return "", err
	}
	switch {
	case j.op == Delete, j.written != nil:
		return NotFound, nil
	case j.collided:
		return "", reject(ClassNotFound, "the record exists, but the user may not update it; grant it read and write access: %w", cause)
	case policy == NotFoundIgnore:
		return NotFound, nil
	default:
		return "", reject(ClassNotFound, "%w; use upsert or on_not_found if it should be created or passed over", cause)
	}
}

// checkRowsVisible tells a missing record from a lost role, under which every record answers 404.
func (j *job) checkRowsVisible(ctx context.Context) error {
	t, threshold := j.table, j.w.conf.OutageThreshold
	if threshold == 0 || !t.firstRowSeen.Load() {
		return nil
	}
	const sample = 100
	for _, req := range []servicenow.ListRequest{{Limit: 1}, {Limit: sample, Count: true}} {
		req.Table, req.Fields = t.name, []string{"sys_id"}
		page, err := j.w.client.ListOnce(ctx, req)
		if err != nil || len(page.Rows) > 0 || (req.Count && page.Count < threshold) {
			return err
		}
	}
	return errors.New("the table's records have all become hidden, so the user seems to have lost a role: restore it, " +
		"or restart the pipeline if that is meant")
}

// explainBlank accepts a success without its record only if that is because the user may not read the record. A denied
// table does not show that by itself, since a revoked role denies it too.
func (j *job) explainBlank(ctx context.Context, id string) error {
	const blanksToBelieve = 3
	found, err := j.find(ctx, id, true)
	if err != nil || found.hidden || (found.unreadable && j.table.blanks.Add(1) >= blanksToBelieve) {
		return err
	}
	return servicenow.Malformed("it holds no record")
}
