package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// awaitReport asks the console until its report meets a condition.
func awaitReport(p *harness.Process, what string, done func(status.Report) bool) (report status.Report) {
	p.WaitUntil(what, func() bool {
		report = status.Report{}
		code, body := p.Get("/servicenow/status")
		return code == http.StatusOK && json.Unmarshal([]byte(body), &report) == nil && done(report)
	})
	return report
}

func TestTheConsoleIsOnThePipelinesPortAndFollowsAReload(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	r.in.Insert("incident", fake.Row{})
	path := harness.WriteFile(t, "pipeline.yaml", strings.Replace(readPipeline, "TABLES", "[{name: incident}]", 1))
	p := harness.StartPipelineFile(t, path, r.env, "-w")
	p.WaitForLog("The console is at http://" + p.HTTPAddr + "/servicenow/")
	awaitReport(p, "a row", func(report status.Report) bool { return len(report.Tables) == 1 && report.Tables[0].Rows == 1 })
	for _, page := range []string{"/servicenow/", "/servicenow", "/snconnect/servicenow/"} {
		code, body := p.Get(page)
		assert.Equal(t, http.StatusOK, code, page)
		assert.Contains(t, body, "<html", page)
	}

	require.NoError(t, os.WriteFile(path, []byte(strings.Replace(readPipeline, "TABLES", "[{name: sys_user}]", 1)), 0o600))
	awaitReport(p, "the new table alone", func(report status.Report) bool {
		return len(report.Tables) == 1 && report.Tables[0].Alias == "sys_user"
	})
}

func TestTheConsoleNamesStreamsAndForgetsDeletedOnes(t *testing.T) {
	t.Parallel()
	r, address := newReadRig(t), harness.FreeAddr(t)
	const connection = `url: '${URL}', auth: {username: kafka, password: '${PASSWORD}'}`
	p := harness.Start(t, harness.Command{Env: r.env, Args: []string{
		"streams", "--set", "http.address=" + address,
		"-r", harness.WriteFile(t, "caches.yaml", `cache_resources: [{label: cursors, memory: {}}]`),
		harness.WriteFile(t, "reads.yaml", `{output: {drop: {}}, input: {label: itsm, servicenow_table: {`+connection+
			`, checkpoint_cache: cursors, tables: [{name: incident}]}}}`),
		harness.WriteFile(t, "writes.yaml", `{input: {generate: {interval: 1h, mapping: 'root.short_description = "x"'}}, `+
			`output: {fallback: [{servicenow_table: {`+connection+`, table: incident}}]}}`),
	}})
	p.HTTPAddr = address
	report := awaitReport(p, "a write", func(report status.Report) bool {
		return len(report.Tables) == 1 && len(report.Outputs) == 1 && report.Outputs[0].Writes["created"] == 1
	})
	assert.Equal(t, []string{"reads", "itsm"}, []string{report.Tables[0].Stream, report.Tables[0].Input})
	assert.Equal(t, []string{"writes", "output.fallback.0"}, []string{report.Outputs[0].Stream, report.Outputs[0].Label})
	assert.Len(t, report.Instances, 1)

	for _, stream := range []string{"reads", "writes"} {
		request, err := http.NewRequest(http.MethodDelete, "http://"+address+"/streams/"+stream, nil)
		require.NoError(t, err)
		answer, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
	}
	awaitReport(p, "nothing", func(report status.Report) bool { return len(report.Tables)+len(report.Outputs) == 0 })
}
