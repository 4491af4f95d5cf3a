package e2e

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

func migrateSample(t *testing.T, name string) string {
	return filepath.Join(harness.RepoPath(t, "internal", "migrate", "testdata"), name)
}

func TestEverySampleConfigMigratesToAPipelineThatLints(t *testing.T) {
	t.Parallel()
	samples, err := filepath.Glob(migrateSample(t, "*"))
	require.NoError(t, err)
	require.NotEmpty(t, samples)
	lint := harness.Command{Args: []string{"lint"}, Env: harness.Env{}}
	for _, sample := range samples {
		pipeline := harness.MustRun(t, harness.Command{Args: []string{"migrate", sample}})
		lint.Args = append(lint.Args, harness.WriteFile(t, filepath.Base(sample)+".yaml", pipeline))
		// Only the variables that the opening comment lists are set.
		for _, listed := range regexp.MustCompile(`(?m)^#   ([A-Z_]+) `).FindAllStringSubmatch(regexp.MustCompile(`# Optional:`).Split(pipeline, 2)[0], -1) {
			lint.Env[listed[1]] = "http://value"
		}
	}
	harness.MustRun(t, lint)
}

func TestMigrateTakesFlagsOnEitherSideOfTheFile(t *testing.T) {
	t.Parallel()
	file := migrateSample(t, "source-v2.json")
	for _, args := range [][]string{
		{"--start-from", "2026-03-04 10:00+01:00", file}, {file, "--start-from", "4 March 2026 09:00"}, {file, "--start-from=1772614800"},
	} {
		assert.Contains(t, harness.MustRun(t, harness.Command{Args: append([]string{"migrate"}, args...)}), "start_from: '2026-03-04T09:00:00Z'")
	}
	for cause, args := range map[string][]string{
		"ambiguous": {file, "--start-from", "01/02/2026"}, "needs a time": {file, "--start-from"}, "is empty": {"--start-from=", file},
		"one file": {file, file}, "no flag --force": {file, "--force"}, "cannot read": {file + ".gone"}, "name the connector's config": {},
	} {
		result := harness.Run(t, harness.Command{Args: append([]string{"migrate"}, args...)})
		assert.Equal(t, 1, result.Code, cause)
		assert.Empty(t, result.Stdout, cause)
		assert.Contains(t, result.Stderr, cause)
	}
}

func TestAFlaggedConfigStillGivesAPipelineAndExitsTwo(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, harness.Command{Args: []string{"migrate", "-"}, Stdin: "connector.class=ServiceNowSource\r\n" +
		"servicenow.url=acme\r\nservicenow.table=incident\r\nkafka.topic=t\r\nvault.token=hunter2\r\n"})
	require.Equal(t, 2, result.Code, result.Output)
	assert.Contains(t, result.Stderr, "TO DO  vault.token")
	assert.NotContains(t, result.Output, "hunter2")
	harness.MustRun(t, harness.Command{Args: []string{"lint", "--skip-env-var-check", harness.WriteFile(t, "flagged.yaml", result.Stdout)}})
}
