package prometheus

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"
)

func configFrom(t *testing.T, yaml string) (config, error) {
	t.Helper()
	parsed, err := spec().ParseYAML(yaml, nil)
	require.NoError(t, err)
	return parseConfig(parsed)
}

func exporterFrom(t *testing.T, yaml string) *exporter {
	t.Helper()
	conf, err := configFrom(t, yaml)
	require.NoError(t, err)
	return newExporter(conf, service.MockResources().Logger())
}

func requireLines(t *testing.T, e *exporter, lines ...string) {
	t.Helper()
	page := httptest.NewRecorder()
	e.HandlerFunc()(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	for _, line := range lines {
		require.Contains(t, page.Body.String(), "\n"+line)
	}
}

func TestAPipelinesFractionalMetricsReachTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "metrics.prom")
	builder := service.NewStreamBuilder()
	require.NoError(t, builder.SetYAML(fmt.Sprintf(`
input: {generate: {count: 3, interval: "", mapping: 'root = "x"'}}
pipeline:
  processors:
    - metric: {type: gauge, name: share_done, value: "0.25"}
    - metric: {type: counter_by, name: seconds_waited, value: "0.5"}
output: {drop: {}}
logger: {level: none}
metrics: {prometheus: {file_output_path: %q}}`, path)))
	stream, err := builder.Build()
	require.NoError(t, err)
	require.NoError(t, stream.Run(t.Context()))

	written, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Regexp(t, `\nshare_done\{.*\} 0.25\n`, string(written))
	require.Regexp(t, `\nseconds_waited\{.*\} 1.5\n`, string(written))
	require.Regexp(t, `\noutput_sent\{.*\} 3\n`, string(written))
}

func TestTimingsAreSummariesInNanosecondsOrHistogramsInSeconds(t *testing.T) {
	e := exporterFrom(t, `{}`)
	e.NewTimerCtor("wait")().Timing(1500)
	requireLines(t, e, `wait{quantile="0.99"} 1500`)

	e = exporterFrom(t, `{use_histogram_timing: true, histogram_buckets: [1, 2], add_go_metrics: true}`)
	e.NewTimerCtor("wait")().Timing(int64(1500 * time.Millisecond))
	requireLines(t, e, `wait_bucket{le="1"} 0`, `wait_bucket{le="2"} 1`, `wait_sum 1.5`, "go_goroutines ")
}

func TestAwkwardMetricsNeitherPanicNorHideOthers(t *testing.T) {
	e := exporterFrom(t, `{}`)
	e.NewCounterCtor("rows", "a", "b")("1", "2").Incr(1)
	e.NewCounterCtor("rows", "b", "a")("2", "1").Incr(1)
	e.NewCounterCtor("rows", "table")("bad\xff").Incr(5)
	e.NewCounterCtor("rows", "table")("bad\xff").Incr(-1)
	e.NewGaugeCtor("rows")().Set(9)
	e.NewGaugeCtor("twice", "a", "a")("1", "2").Set(9)
	e.NewGaugeCtor("2nd.name", "my-label")("x").Set(7)
	e.NewTimerCtor("wait", "quantile")("x").Timing(1)
	requireLines(t, e, `rows{a="1",b="2"} 2`, "rows{table=\"bad\uFFFD\"} 5", `_2nd_name{my_label="x"} 7`, `wait_count{quantile_="x"} 1`)
}

func TestPushesWhileRunningAndKeepsThePasswordOutOfErrors(t *testing.T) {
	pushes := make(chan string, 1)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		if strings.Contains(string(body), "rows") {
			select {
			case pushes <- user + " " + password + " " + r.URL.Path:
			default:
			}
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer gateway.Close()

	e := exporterFrom(t, fmt.Sprintf(`{push_url: "http://ops:hunter2@%s", push_interval: 10ms, push_job_name: export}`, gateway.Listener.Addr()))
	e.NewCounterCtor("rows")().Incr(1)
	require.Equal(t, "ops hunter2 /metrics/job/export", <-pushes)
	err := e.Close(t.Context())
	require.ErrorContains(t, err, "500")
	require.NotContains(t, err.Error(), "hunter2")
}

func TestRefusesSettingsThatCannotWork(t *testing.T) {
	for yaml, want := range map[string]string{
		`histogram_buckets: [2, 1]`:                                "must rise",
		`summary_quantiles_objectives: [{quantile: 99, error: 0}]`: "from 0 to 1",
		`push_interval: 5s`:                                        "without push_url",
		`{push_url: "http://127.0.0.1:9091", push_interval: soon}`: "positive duration",
	} {
		_, err := configFrom(t, yaml)
		require.ErrorContains(t, err, want)
	}
}
