//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// The modelled instance.
const (
	readLatency  = 50 * time.Millisecond
	valueLatency = 64 * time.Microsecond
	writeRequest = 100 * time.Millisecond
	writeLatency = 50 * time.Millisecond
	slots        = 8
	modelFields  = 59
	pageSize     = 1000
)

// readLimit is the rows a second that the model serves when every slot is always busy with a full page.
var readLimit = slots * pageSize / (readLatency + pageSize*modelFields*valueLatency).Seconds()

// instance is `snconnect fake` in a process of its own.
type instance struct{ env harness.Env }

func startInstance(t *testing.T, rows int, flags ...string) instance {
	return instance{harness.StartFakeCommand(t, append([]string{"--rows", strconv.Itoa(rows), "--churn", "0"}, flags...)...)}
}

// with returns the variables that lead a pipeline here, and more.
func (in instance) with(more harness.Env) harness.Env {
	env := maps.Clone(in.env)
	maps.Copy(env, more)
	return env
}

func (in instance) call(t *testing.T, method, target string) []byte {
	return in.send(t, method, target, "")
}

func (in instance) send(t *testing.T, method, target, payload string) []byte {
	req, err := http.NewRequestWithContext(t.Context(), method, in.env["SERVICENOW_URL"]+target, strings.NewReader(payload))
	require.NoError(t, err)
	req.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
	req.SetBasicAuth(in.env["SERVICENOW_USERNAME"], in.env["SERVICENOW_PASSWORD"])
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	require.Less(t, resp.StatusCode, http.StatusMultipleChoices, "%s: %.200s", target, body)
	return body
}

func (in instance) steer(t *testing.T, format string, args ...any) {
	in.call(t, http.MethodPost, "/fake/"+fmt.Sprintf(format, args...))
}

func (in instance) slowReads(t *testing.T) {
	in.steer(t, "latency?request=%v&value=%dus&slots=%d", readLatency, valueLatency.Microseconds(), slots)
}

func (in instance) slowWrites(t *testing.T) {
	in.steer(t, "latency?request=%v&write=%v&slots=%d", writeRequest, writeLatency, slots)
}

func (in instance) fullSpeed(t *testing.T) { in.steer(t, "latency") }

func (in instance) stats(t *testing.T) (stats fake.Stats) {
	require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/fake/stats"), &stats))
	return stats
}

func (in instance) page(t *testing.T, params url.Values) []map[string]string {
	params.Set("sysparm_no_count", "true")
	params.Set("sysparm_exclude_reference_link", "true")
	var page struct{ Result []map[string]string }
	require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/api/now/table/incident?"+params.Encode()), &page))
	return page.Result
}

// column returns one field of the incidents that match a query, by id. It shares no code with the reader.
func (in instance) column(t *testing.T, field, query string) map[string]string {
	values := map[string]string{}
	for after := "sys_idISNOTEMPTY"; ; {
		rows := in.page(t, url.Values{
			"sysparm_query":  {strings.TrimPrefix(query+"^"+after+"^ORDERBYsys_id", "^")},
			"sysparm_fields": {"sys_id," + field},
			"sysparm_limit":  {"10000"},
		})
		if len(rows) == 0 {
			return values
		}
		for _, row := range rows {
			values[row["sys_id"]] = row[field]
		}
		after = "sys_id>" + rows[len(rows)-1]["sys_id"]
	}
}

// versions returns the mod count of each incident that matches a query.
func (in instance) versions(t *testing.T, query string) map[string]int {
	versions := map[string]int{}
	for id, text := range in.column(t, "sys_mod_count", query) {
		count, err := strconv.Atoi(text)
		require.NoError(t, err)
		versions[id] = count
	}
	return versions
}

// modelledFields picks the number of fields that the model assumes, with those that the scenarios look at.
func (in instance) modelledFields(t *testing.T) []string {
	fields := []string{"sys_id", "sys_updated_on", "sys_mod_count", "correlation_display"}
	for _, name := range slices.Sorted(maps.Keys(in.page(t, url.Values{"sysparm_limit": {"1"}})[0])) {
		if len(fields) < modelFields && !slices.Contains(fields, name) {
			fields = append(fields, name)
		}
	}
	require.Len(t, fields, modelFields)
	return fields
}
