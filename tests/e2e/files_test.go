package e2e

import (
	"encoding/base64"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestEnvFileIsReadWholeHoweverItIsNamed(t *testing.T) {
	t.Parallel()
	pipeline := harness.WriteFile(t, "p.yaml", `
http: {enabled: false}
input: {generate: {count: 1, mapping: 'root = [env("QUERY"), env("PW"), "${TLS}"]'}}
output: {stdout: {}}`)
	file := harness.WriteFile(t, "a.env", "QUERY=short_description=Disk full\r\nexport PW=a#b$HOME\r\nTLS=true\r\n")
	for _, args := range [][]string{
		{"run", "-e", file, pipeline}, {"--env-file=" + file, "-c", pipeline}, {"run", pipeline, "-e", filepath.Dir(file) + "/*.env"},
	} {
		assert.JSONEq(t, `["short_description=Disk full","a#b$HOME","true"]`, harness.MustRun(t, harness.Command{Args: args}))
	}

	broken := harness.WriteFile(t, "b.env", "TLS=true\nPW=\"hunter2\n")
	for _, command := range []string{"run", "lint", "check", "verify"} {
		result := cliRun(t, nil, command, "-e", broken, pipeline)
		assert.NotZero(t, result.Code, command)
		assert.Contains(t, result.Stderr, "b.env: line 2 ", command)
		assert.NotContains(t, result.Output, "hunter2", command)
	}
}

func TestShippedPipelineKeepsTheSpacesAroundAPassword(t *testing.T) {
	t.Parallel()
	server := fake.New(fake.Options{Settings: fake.Settings{Password: " abc "}}).Serve()
	t.Cleanup(server.Close)
	file := harness.WriteFile(t, ".env", "SERVICENOW_QUERY=short_description=Disk full\nSERVICENOW_PASSWORD=\" abc \"\n"+
		"SERVICENOW_USERNAME=kafka\nSERVICENOW_URL="+server.URL+"\nKAFKA_BROKERS="+harness.FakeKafka(t).Seeds())
	harness.MustRun(t, harness.Command{Args: []string{"check", harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"), "-e", file}})
}

func TestSecretThatWouldLoseCharactersIsRefusedByName(t *testing.T) {
	t.Parallel()
	for field, value := range map[string]string{
		"|-\n        ${PW}":  " hunter2",
		"${PW|base64decode}": base64.StdEncoding.EncodeToString([]byte("hunter2 #cd")),
	} {
		result := cliRun(t, harness.Env{"PW": value}, "run", cliSecretPipeline(t, field))
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "pipeline.yaml(9): YAML would change or reject the secret on this line, from the variable PW")
		assert.NotContains(t, result.Output, "hunter2")
	}
}

func TestADiskThatIsFullAtTheFirstStartDoesNotBlockTheNext(t *testing.T) {
	t.Parallel()
	for _, blocks := range []string{"8", "32"} { // inside bbolt's first write, and just after it
		r := newReadRig(t)
		r.in.Seed("incident", fake.Seeding{Rows: 2})
		env := maps.Clone(r.env)
		env["EXPORT"] = "true"
		pipeline := harness.WriteFile(t, "p.yaml", "http: {enabled: false}"+strings.Replace(readPipeline, "TABLES", "[name: incident]", 1))
		full := harness.Run(t, harness.Command{
			Program: "sh", Args: []string{"-c", `ulimit -f "$0" && exec "$1" run "$2"`, blocks, harness.Binary(t), pipeline}, Env: env,
		})
		require.Contains(t, full.Output, "file too large")

		code, output := r.export("[name: incident]")
		require.Zero(t, code, output)
		assert.Len(t, r.messages(), 2)
	}
}

func TestACreatedPipelineRunsOnceItIsFilledIn(t *testing.T) {
	t.Parallel()
	r, broker := newReadRig(t), harness.FakeKafka(t)
	id := r.in.Insert("incident", nil)
	pipeline := harness.MustRun(t, harness.Command{Args: []string{"create", "servicenow_table//kafka_franz"}})
	for field, value := range map[string]string{
		"    url": r.env["URL"], "      username": fake.Username, "      password": fake.Password, "    tables": "[name: incident]",
		"    checkpoint_cache": "cursors", "cache_resources": "[{label: cursors, memory: {}}]", "    seed_brokers": "['" + broker.Seeds() + "']",
	} {
		pipeline = regexp.MustCompile("(?m)^"+field+": .*").ReplaceAllLiteralString(pipeline, field+": "+value)
	}
	broker.CreateTopic(t, "servicenow.incident", 1)
	p := harness.StartPipeline(t, pipeline, nil)
	p.WaitUntil("the row arrives", func() bool { return broker.Count(t, "servicenow.incident") == 1 })
	assert.Equal(t, id, string(broker.ReadAll(t, "servicenow.incident")[0].Key))
}

func TestMetricsAreDescribedAndIncludeTheProcesses(t *testing.T) {
	t.Parallel()
	env := harness.StartFakeCommand(t, "--rows", "1", "--kafka", "127.0.0.1:0")
	p := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"), env)
	readAwaitMetric(p, `# HELP servicenow_rows_total Messages sent.*`)
	_, page := p.Get("/metrics")
	assert.NotRegexp(t, `# HELP servicenow_\w+ A (counter|gauge|timing)`, page)
	assert.Contains(t, page, "\ngo_goroutines ")
	assert.Contains(t, page, "\nprocess_cpu_seconds_total ")
}
