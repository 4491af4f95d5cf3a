package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

const cliOneMessage = `
http: {enabled: false}
input: {generate: {count: 1, mapping: 'root = "hello"'}}
output: {stdout: {}}
`

// cliSecretPipeline has a secret on line 9, and numbers that are not secrets around it.
func cliSecretPipeline(t *testing.T, password string) string {
	t.Helper()
	return harness.WriteFile(t, "pipeline.yaml", `http: {enabled: false}
pipeline: {threads: 1}
input: {generate: {count: 1, mapping: 'root = 1'}, processors: [mapping: 'root = deleted()']}
output:
  http_client:
    url: http://127.0.0.1:1
    max_in_flight: ${IN_FLIGHT:4}
    basic_auth:
      password: `+password+"\n")
}

func cliRun(t *testing.T, env harness.Env, args ...string) harness.Result {
	t.Helper()
	return harness.Run(t, harness.Command{Args: args, Env: env})
}

func TestHelpAndLogsCarryOurName(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{nil, {"--help"}, {"run", "--help"}, {"create", "--help"}} {
		help := cliRun(t, nil, args...)
		assert.Zero(t, help.Code)
		assert.Contains(t, help.Stdout, "snconnect")
		assert.NotRegexp(t, `(?i)benthos|mundane|kafka//file|nats`, help.Stdout)
	}
	assert.Contains(t, cliRun(t, nil, "run", harness.WriteFile(t, "p.yaml", cliOneMessage)).Stderr, "@service=snconnect")
}

func TestHTTPServerDefaultsToLoopback(t *testing.T) {
	t.Parallel()
	assert.Contains(t, cliRun(t, harness.Env{"SNCONNECT_HTTP_ADDRESS": ""}, "create").Stdout, "address: 127.0.0.1:4195")

	addr := harness.FreeAddr(t)
	idle := harness.WriteFile(t, "p.yaml", "input: {generate: {interval: 1h, mapping: 'root = 1'}}\noutput: {drop: {}}")
	pipeline := harness.Start(t, harness.Command{Args: []string{"run", idle}, Env: harness.Env{"SNCONNECT_HTTP_ADDRESS": addr}})
	pipeline.HTTPAddr = addr
	pipeline.WaitReady()
	assert.Zero(t, pipeline.Terminate())
}

func TestHelmChartArgumentsAreAccepted(t *testing.T) {
	t.Parallel()
	file := harness.WriteFile(t, "p.yaml", cliOneMessage)
	for _, args := range [][]string{
		{"-c", file},
		{"-c", file, "--disable-telemetry"},
		{"--disable-telemetry", "-c", file},
		{"--disable-telemetry=true", "run", file},
		{"run", file, "--disable-telemetry"},
	} {
		result := cliRun(t, nil, args...)
		assert.Zero(t, result.Code, "%q: %s", args, result.Output)
		assert.Equal(t, "hello\n", result.Stdout)
	}
}

func TestAutocompleteDescribesUsToRpk(t *testing.T) {
	t.Parallel()
	var commands []struct{ Path, Short string }
	require.NoError(t, json.Unmarshal([]byte(cliRun(t, nil, "--help-autocomplete").Stdout), &commands))
	short := map[string]string{}
	for _, c := range commands {
		short[c.Path] = c.Short
	}
	assert.Contains(t, short["snconnect"], "ServiceNow")
	assert.Contains(t, short, "snconnect_run")
}

func TestUnknownFlagIsReportedOnce(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--nonsense"}, {"run", "--nonsense"}} {
		result := cliRun(t, nil, args...)
		assert.NotZero(t, result.Code)
		assert.Equal(t, 1, strings.Count(result.Output, "-nonsense"), result.Output)
	}
}

func TestSecretThatYAMLWouldGarbleIsRefusedUnprinted(t *testing.T) {
	t.Parallel()
	refused := func(t *testing.T, result harness.Result) {
		t.Helper()
		assert.Equal(t, 1, result.Code)
		assert.Contains(t, result.Stderr, "pipeline.yaml(9): YAML would change or reject the secret")
		assert.NotContains(t, result.Output, "918273645")
	}
	unquoted := cliSecretPipeline(t, "${PASSWORD}")
	for _, command := range []string{"lint", "run", "echo"} {
		refused(t, cliRun(t, harness.Env{"PASSWORD": "918273645"}, command, unquoted))
	}
	for _, password := range []string{"*a918273645", "a918273645 #b", "!a918273645", "a: 918273645", "[918273645]"} {
		refused(t, cliRun(t, harness.Env{"PASSWORD": password}, "lint", unquoted))
	}
	refused(t, cliRun(t, nil, "echo", cliSecretPipeline(t, "918273645")))
	assert.Equal(t, 2, cliRun(t, nil, "verify", cliSecretPipeline(t, "918273645")).Code, "a usage error, not a loss")
	otherName := strings.TrimSuffix(unquoted, ".yaml") + ".conf"
	require.NoError(t, os.Link(unquoted, otherName))
	assert.NotContains(t, cliRun(t, harness.Env{"PASSWORD": "*918273645"}, "check", otherName).Output, "918273645")
	refused(t, cliRun(t, harness.Env{"PASSWORD": "it's918273645"}, "run", cliSecretPipeline(t, "'${PASSWORD}'")))
	refused(t, cliRun(t, nil, "run", "--env-file", harness.WriteFile(t, ".env", "PASSWORD=918273645\n"), unquoted))
}

func TestNumericSecretFromAnOverrideIsNotPrinted(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"run", "echo"} {
		result := cliRun(t, nil, command, "--set", "output.http_client.basic_auth.password=918273645", cliSecretPipeline(t, "text"))
		assert.NotContains(t, result.Output, "918273645")
		assert.True(t, result.Code == 0 || strings.Contains(result.Stderr, "single quotes"), result.Output)
	}
}

func TestWellQuotedSecretRunsAndIsScrubbed(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ field, password string }{
		{"${PASSWORD}", "a918273645"},
		{"'${PASSWORD}'", "0918273645"},
		{"|-\n        ${PASSWORD}", `*it's "918273645" #\`},
	} {
		file, env := cliSecretPipeline(t, tc.field), harness.Env{"PASSWORD": tc.password}
		for _, command := range []string{"run", "echo"} {
			result := cliRun(t, env, command, file)
			assert.Zero(t, result.Code, result.Output)
			assert.NotContains(t, result.Output, "918273645")
		}
	}
}
