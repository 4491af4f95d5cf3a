//go:build contract

package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// patience is how long a replica may take to show a write.
const patience = 30 * time.Second

type (
	values map[string]string
	record map[string]json.RawMessage
)

func (r record) id() string { return r.get("sys_id") }

func (r record) get(field string) string {
	if r[field] == nil {
		return ""
	}
	return servicenow.StoredValue([]byte(r[field]))
}

// parts is empty for a field that is not an object.
func (r record) parts(field string) (parts record) {
	_ = json.Unmarshal(r[field], &parts)
	return parts
}

func ids(rows []record) (ids []string) {
	for _, row := range rows {
		ids = append(ids, row.id())
	}
	return ids
}

// trial is one check in progress. It keeps its first failure and makes no request after it, so checks need no error handling.
type trial struct {
	*sample
	failure error
}

func (t *trial) fail(err error) { t.failure = cmp.Or(t.failure, err) }

func (t *trial) expect(holds bool, format string, args ...any) {
	if !holds {
		t.fail(fmt.Errorf(format, args...))
	}
}

func (t *trial) expectKind(err error, want servicenow.Kind) {
	if t.expect(err != nil, "the request succeeded"); servicenow.KindOf(err) != want {
		t.fail(err)
	}
}

func (t *trial) eventually(holds func() bool, format string, args ...any) {
	for deadline := time.Now().Add(patience); t.failure == nil && !holds(); {
		t.expect(time.Now().Before(deadline), format, args...)
		t.fail(wait.Sleep(t.ctx, time.Second))
	}
}

func (t *trial) nextSecond() { t.fail(wait.Sleep(t.ctx, 1100*time.Millisecond)) }

type page struct {
	rows  []record
	count int
}

func (t *trial) list(req servicenow.ListRequest) (result page) {
	if t.failure != nil {
		return result
	}
	req.Table, req.Limit = cmp.Or(req.Table, t.table), cmp.Or(req.Limit, 100)
	served, err := t.client.List(t.ctx, req)
	t.fail(err)
	result = page{make([]record, len(served.Rows)), served.Count}
	for i, row := range served.Rows {
		t.fail(json.Unmarshal(row.JSON, &result.rows[i]))
	}
	return result
}

func (t *trial) query(query string) []string {
	return ids(t.list(servicenow.ListRequest{Query: query, Fields: []string{"sys_id"}}).rows)
}

// selects expects the query to give exactly these records, in any order.
func (t *trial) selects(query string, want ...string) {
	got := t.query(query)
	t.expect(slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))),
		"%.200s gave %d records, not the %d expected", query, len(got), len(want))
}

// lists expects the query to give exactly these records, in this order.
func (t *trial) lists(query string, want ...string) {
	got := t.query(query)
	t.expect(slices.Equal(got, want), "%s gave %.6s, not %.6s", query, got, want)
}

// one reads a record of the sample by a list request.
func (t *trial) one(id string, req servicenow.ListRequest) record {
	req.Query = t.mine() + "^sys_id=" + id
	rows := t.list(req).rows
	if t.expect(len(rows) == 1, "asking for one id gave %d records", len(rows)); len(rows) == 0 {
		return nil
	}
	return rows[0]
}

func (t *trial) send(req servicenow.Request) (*servicenow.Response, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	return t.client.Send(t.ctx, req)
}

func (t *trial) path(id string) string {
	path, err := servicenow.RecordPath(t.table, id)
	t.fail(err)
	return path
}

func (t *trial) get(id string) (resp *servicenow.Response, err error) {
	err = t.client.Retry(t.ctx, func() error {
		resp, err = t.send(servicenow.Request{Method: http.MethodGet, Path: t.path(id)})
		return err
	})
	return resp, err
}

// find returns nil for a record that does not exist.
func (t *trial) find(id string) record {
	resp, err := t.get(id)
	if servicenow.KindOf(err) == servicenow.KindNotFound {
		return nil
	}
	return t.result(http.StatusOK, resp, err)
}

func (t *trial) result(status int, resp *servicenow.Response, err error) record {
	var answer struct{ Result record }
	if t.fail(err); err == nil {
		t.expect(resp.Status == status, "the status is %d, not %d", resp.Status, status)
		t.expect(json.Unmarshal(resp.Body, &answer) == nil && answer.Result.id() != "", "the answer holds no record with a sys_id")
	}
	return answer.Result
}

// request builds every write, and refuses one to a record that this run did not make.
func (t *trial) request(method, id string, fields values) servicenow.Request {
	req := servicenow.Request{Method: method, Path: servicenow.TablePath(t.table)}
	body := values{}
	if t.fail(servicenow.CheckTableName(t.table)); method == http.MethodPost {
		maps.Copy(body, t.extra)
		maps.Copy(body, values{"sys_id": t.unusedID(), "correlation_id": t.marker, "short_description": "snconnect contract test; safe to delete"})
		if fields["sys_id"] != "" {
			t.made[len(t.made)-1] = fields["sys_id"]
		}
	} else {
		t.expect(slices.Contains(t.made, id), "refusing to write %q, which this run did not make", id)
		req.Path = t.path(id)
	}
	if maps.Copy(body, fields); method != http.MethodDelete {
		req.Body, _ = json.Marshal(body) // A map of strings always encodes.
	}
	return req
}

// unusedID is an id that no record has, and that is cleaned up in case a write makes one.
func (t *trial) unusedID() string {
	t.made = append(t.made, newID())
	return t.made[len(t.made)-1]
}

func (t *trial) write(method, id string, fields values) (*servicenow.Response, error) {
	return t.send(t.request(method, id, fields))
}

func (t *trial) create(fields values) record {
	resp, err := t.write(http.MethodPost, "", fields)
	return t.adopt(t.result(http.StatusCreated, resp, err))
}

// adopt takes a created record as this run's own, if it bears the marker.
func (t *trial) adopt(row record) record {
	if row.get("correlation_id") == t.marker {
		t.made = append(t.made, row.id())
	}
	return row
}

func (t *trial) update(method, id string, fields values, query url.Values) record {
	req := t.request(method, id, fields)
	req.Query = query
	resp, err := t.send(req)
	return t.result(http.StatusOK, resp, err)
}

func (t *trial) patch(id string, fields values) record {
	return t.update(http.MethodPatch, id, fields, nil)
}
