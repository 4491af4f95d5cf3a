//go:build contract

package contract

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/snconnect/snconnect/internal/servicenow"
)

var batchAssumptions = []assumption{
	{"batch", "batch_api", "each item of a batch gets its own answer, and a failed one undoes no other", func(t *trial) {
		patched, deleted := t.create(nil).id(), t.create(nil).id()
		serviced := t.batch(
			t.request(http.MethodPost, "", values{group: "batched"}),
			t.request(http.MethodPatch, t.unusedID(), values{group: "batched"}),
			t.request(http.MethodPatch, patched, values{group: "batched"}),
			t.request(http.MethodDelete, deleted, nil),
		)
		want := map[string]int{"0": http.StatusCreated, "1": http.StatusNotFound, "2": http.StatusOK, "3": http.StatusNoContent}
		for _, item := range serviced {
			t.expect(item.Status == want[item.ID], "item %s has status %d, not %d", item.ID, item.Status, want[item.ID])
			if item.Status == http.StatusCreated || item.Status == http.StatusOK {
				id := t.result(item.Status, &servicenow.Response{Status: item.Status, Body: item.Body}, nil).id()
				t.eventually(func() bool { return t.find(id).get(group) == "batched" }, "item %s did not take effect", item.ID)
			}
		}
		t.expect(len(serviced) > 0, "no item was run")
	}},
	{"batch-whole", eitherWay, "a batch of 20 items is run whole", func(t *trial) {
		serviced := t.batchOfUpdates()
		t.expect(len(serviced) == batchSize, "%d were run", len(serviced))
	}},
	{"batch-order", eitherWay, "items are run and answered in list order", func(t *trial) {
		serviced := t.batchOfUpdates()
		var previous int
		for i, item := range serviced {
			row := t.result(http.StatusOK, &servicenow.Response{Status: item.Status, Body: item.Body}, nil)
			modCount, _ := strconv.Atoi(row.get("sys_mod_count"))
			t.expect(item.ID == strconv.Itoa(i) && modCount > previous, "item %s came in place %d, as change %d", item.ID, i, modCount)
			previous = modCount
		}
	}},
}

const batchSize = 20

type (
	batchHeader struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	batchItem struct {
		ID      string        `json:"id"`
		Method  string        `json:"method"`
		URL     string        `json:"url"`
		Headers []batchHeader `json:"headers"`
		Body    []byte        `json:"body,omitempty"`
	}
	servicedItem struct {
		ID     string `json:"id"`
		Status int    `json:"status_code"`
		Body   []byte `json:"body"`
	}
)

func (t *trial) batchOfUpdates() []servicedItem {
	id := t.create(nil).id()
	var requests []servicenow.Request
	for i := range batchSize {
		requests = append(requests, t.request(http.MethodPatch, id, values{"order": strconv.Itoa(i + 1)}))
	}
	return t.batch(requests...)
}

// batch numbers the items from 0, and expects each to be listed once, as serviced or not.
func (t *trial) batch(requests ...servicenow.Request) []servicedItem {
	envelope := struct {
		ID    string      `json:"batch_request_id"`
		Items []batchItem `json:"rest_requests"`
	}{ID: t.marker}
	var sent []string
	for i, req := range requests {
		sent = append(sent, strconv.Itoa(i))
		envelope.Items = append(envelope.Items, batchItem{
			sent[i], req.Method, req.Target(), []batchHeader{{"Accept", "application/json"}, {"Content-Type", "application/json"}}, req.Body,
		})
	}
	body, err := json.Marshal(envelope)
	t.fail(err)
	resp, err := t.send(servicenow.Request{Method: http.MethodPost, Path: "/api/now/v1/batch", Body: body})
	if t.fail(err); err != nil {
		return nil
	}
	var answer struct {
		Serviced   []servicedItem `json:"serviced_requests"`
		Unserviced []string       `json:"unserviced_requests"`
	}
	t.fail(json.Unmarshal(resp.Body, &answer))
	listed := answer.Unserviced
	for _, item := range answer.Serviced {
		listed = append(listed, item.ID)
	}
	slices.Sort(listed)
	slices.Sort(sent)
	t.expect(slices.Equal(listed, sent), "the answer lists the items %v", listed)
	return answer.Serviced
}
