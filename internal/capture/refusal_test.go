package capture_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// refusing answers every request for one table with an error.
type refusing struct {
	http.RoundTripper
	table, message string
	status         int
}

func (f refusing) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(req.URL.Path, "/"+f.table) {
		return f.RoundTripper.RoundTrip(req)
	}
	body := `{"error":{"message":"` + f.message + `"},"status":"failure"}`
	return &http.Response{StatusCode: f.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

var refusals = map[string]int{"Operation Failed": 403, "Invalid table": 400, "No Record found": 404}

func TestHoweverTheAuditIsRefusedTheErrorNamesIt(t *testing.T) {
	for message, status := range refusals {
		withRig(t, fake.Options{}, func(r *rig) {
			r.table().Deletes = capture.DeletesEvent
			r.transport = refusing{r.transport, audit, message, status}
			require.ErrorContains(t, r.export(), "deletes needs to read "+audit)
		})
	}
}

func TestHoweverTheClassTableIsRefusedATableWithoutSubclassesHasItsDeletes(t *testing.T) {
	for message, status := range refusals {
		withRig(t, fake.Options{}, func(r *rig) {
			r.table().Deletes = capture.DeletesEvent
			r.transport = refusing{r.transport, "sys_db_object", message, status}
			id := r.seed(2)[0]
			r.in.Delete(items, id)
			require.NoError(t, r.export())
			assert.Contains(t, summary(r.take()), "delete "+id)
		})
	}
}
