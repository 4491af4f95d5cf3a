package tableapi_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
)

// gateway passes on only the requests for one table.
type gateway struct {
	next   http.RoundTripper
	status int
	body   string
}

func (g gateway) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.Contains(req.URL.Path, "/table/incident") {
		return g.next.RoundTrip(req)
	}
	return &http.Response{StatusCode: g.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(g.body)), Request: req}, nil
}

func TestWritesNeedNoDictionaryJournalOrBatchAPI(t *testing.T) {
	for _, g := range []gateway{
		{status: 404, body: "404 page not found"},
		{status: 404, body: `{"error":{"message":"No Record found"},"status":"failure"}`},
		{status: 400, body: `{"error":{"message":"Invalid table"},"status":"failure"}`},
		{status: 501},
	} {
		run(t, fmt.Sprint(g.status), func(r *rig) {
			g.next = r.Transport
			r.Transport, r.conf.BatchAPI = g, true
			results := r.Write(r.creates(20)...)
			assert.Equal(r, map[apply.Outcome]int{apply.Created: 20}, applytest.Tally(results))
			r.FailNextWrite(lostAnswer)
			assert.Equal(r, apply.Updated, r.one("patch", `{"sys_id":%q,"work_notes":"a"}`, results[0].SysID).Outcome)
			assert.Equal(r, []int{1, 1, 1}, []int{r.Warned("sent unchecked"), r.Warned("Batch API was refused"), r.Warned("may be repeated")})
		})
	}
}

// firewall refuses every request whose query has certain text.
type firewall struct {
	next    http.RoundTripper
	refused *atomic.Value
}

func (f firewall) RoundTrip(req *http.Request) (*http.Response, error) {
	if text, _ := f.refused.Load().(string); strings.Contains(req.URL.Query().Get("sysparm_query"), text) {
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
	}
	return f.next.RoundTrip(req)
}

func TestRefusedLookUpFailsItsMessageOnlyIfOthersAreServed(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		var refused atomic.Value
		refused.Store("<script>")
		r.Transport, r.conf.CorrelationFields = firewall{r.Transport, &refused}, []string{"correlation_id"}
		assert.Equal(r, apply.ClassRefused, r.one("upsert", `{"correlation_id":"<script>"}`).Class)

		refused.Store("correlation_id")
		time.AfterFunc(time.Hour, func() { refused.Store("<script>") })
		assert.Equal(r, apply.Created, r.one("upsert", `{"correlation_id":"a"}`).Outcome)
	})
}
