package released

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

// shippedPipelines are patterns from the root of the checkout.
var shippedPipelines = []string{
	"config/*.yaml", "examples/*.yaml", "examples/custom-build/*.yaml", "examples/kubernetes/pipeline.yaml",
}

// variable matches ${NAME} and ${NAME:default}.
var variable = regexp.MustCompile(`\$\{(\w+)(:[^}]*)?\}`)

func glob(t *testing.T, elem ...string) []string {
	paths, err := filepath.Glob(filepath.Join(elem...))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "nothing matches %s", filepath.Join(elem...))
	return paths
}

func TestReleasedPipelinesStillLint(t *testing.T) {
	t.Parallel()
	args, env := []string{"lint"}, harness.Env{}
	for _, pattern := range shippedPipelines {
		if *record != "" {
			for _, path := range glob(t, harness.RepoPath(t), pattern) {
				recordFile(t, strings.TrimPrefix(path, harness.RepoPath(t)), readFile(t, path))
			}
		}
		for _, path := range glob(t, harness.RepoPath(t, "tests", "released", "testdata"), "*", pattern) {
			args = append(args, path)
			for _, use := range variable.FindAllStringSubmatch(readFile(t, path), -1) {
				if use[2] == "" {
					env[use[1]] = "value"
				}
			}
		}
	}
	result := harness.Run(t, harness.Command{Args: args, Env: env})
	require.Zero(t, result.Code, result.Output)
}

func TestVariablesOfTheReadyMadePipelines(t *testing.T) {
	t.Parallel()
	today := facts{}
	for _, path := range glob(t, harness.RepoPath(t, "config"), "*.yaml") {
		for _, use := range variable.FindAllStringSubmatch(readFile(t, path), -1) {
			subject := filepath.Base(path) + " " + use[1]
			today.add(subject, "variable")
			if value, has := strings.CutPrefix(use[2], ":"); has {
				today.add(subject, "default %q", value)
			}
		}
	}
	assertKept(t, "variables.txt", today)
}
