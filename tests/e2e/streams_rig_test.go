package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// streamsRig is an instance, and a process whose configs change while it runs.
type streamsRig struct {
	*harness.Process
	t        *testing.T
	in       *fake.Instance
	url, dir string
}

const streamsCaches = "cache_resources: [{label: cursors, bolt: {path: cursors.db}}]\n"

func newStreamsRig(t *testing.T) *streamsRig {
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 3})
	in.Seed("change_request", fake.Seeding{Rows: 2})
	server := in.Serve()
	t.Cleanup(server.Close)
	r := &streamsRig{t: t, in: in, url: server.URL, dir: t.TempDir()}
	require.NoError(t, os.Mkdir(filepath.Join(r.dir, "streams"), 0o700))
	return r
}

func (r *streamsRig) save(name, text string) {
	require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

func (r *streamsRig) launch(env harness.Env, command string, args ...string) {
	addr := harness.FreeAddr(r.t)
	args = slices.Concat([]string{command, "--set", "http.address=" + addr}, args)
	r.Process = harness.Start(r.t, harness.Command{Args: args, Dir: r.dir, Env: env})
	r.HTTPAddr = addr
	r.WaitForLog("Launching")
	r.await("/ping", http.StatusOK, "pong")
}

func (r *streamsRig) startStreams(env harness.Env, flags ...string) {
	r.save("caches.yaml", streamsCaches)
	r.launch(env, "streams", slices.Concat(flags, []string{"-r", "caches.yaml", "streams"})...)
}

func (r *streamsRig) input(tables string) string {
	return fmt.Sprintf("input: {servicenow_table: {url: %q, auth: {username: kafka, password: %s}, checkpoint_cache: cursors, "+
		"poll_interval: 1s, tables: [%s]}}\n", r.url, fake.Password, tables)
}

func (r *streamsRig) reader(tables string) string { return r.input(tables) + "output: {drop: {}}\n" }

func (r *streamsRig) output(login string) string {
	return fmt.Sprintf("output: {servicenow_table: {url: %q, auth: {%s}, table: incident, operation: create}}\n", r.url, login)
}

func (r *streamsRig) call(method, path, body string) (int, string) {
	req, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.HTTPAddr+path, strings.NewReader(body))
	require.NoError(r.t, err)
	resp, err := (&http.Client{Timeout: harness.Patience}).Do(req)
	require.NoError(r.t, err)
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	require.NoError(r.t, err)
	return resp.StatusCode, string(answer)
}

func (r *streamsRig) mustCall(method, path, body string) string {
	r.t.Helper()
	code, answer := r.call(method, path, body)
	require.Equal(r.t, http.StatusOK, code, answer)
	return answer
}

func (r *streamsRig) status(args ...string) string {
	env := harness.Env{"SNCONNECT_HTTP_ADDRESS": r.HTTPAddr}
	return harness.Run(r.t, harness.Command{Args: append([]string{"status"}, args...), Dir: r.dir, Env: env}).Output
}

// await waits for an answer with that status which matches pattern.
func (r *streamsRig) await(path string, want int, pattern string) {
	r.t.Helper()
	r.WaitUntil(fmt.Sprintf("%s to answer %d with %s", path, want, pattern), func() bool {
		code, body := r.Get(path)
		return code == want && regexp.MustCompile(pattern).MatchString(body)
	})
}

func (r *streamsRig) awaitRows(table string, count int) {
	r.t.Helper()
	r.await("/metrics", http.StatusOK, fmt.Sprintf(`servicenow_rows_total\{.*table=%q\} %d\n`, table, count))
}

// awaitNoMetric returns the metrics once none has text in it.
func (r *streamsRig) awaitNoMetric(text string) (page string) {
	r.t.Helper()
	r.WaitUntil("no metric to have "+text, func() bool {
		var code int
		code, page = r.Get("/metrics")
		return code == http.StatusOK && !strings.Contains(page, text)
	})
	return page
}
