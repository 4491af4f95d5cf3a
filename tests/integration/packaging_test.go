//go:build integration

package integration

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

// packagingBuild runs a command that compiles, which a busy machine can stretch beyond the usual patience.
func packagingBuild(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	// Variables given to the make that runs the tests must not reach this one.
	build := harness.Start(t, harness.Command{Program: program, Args: args, Dir: dir, Env: harness.Env{"MAKEFLAGS": ""}})
	require.Zero(t, build.WaitUpTo(10*time.Minute), "exit code of %s %q", program, args)
	return build.Stdout()
}

func packagingRead(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return content
}

func TestReleaseArchiveRunsTheDemoOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dist, unpacked := t.TempDir(), t.TempDir()
	packagingBuild(t, harness.RepoPath(t), "make", "dist", "DIST="+dist, "VERSION=v1.2.3", "DIST_STATIC=false",
		"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := "snconnect_v1.2.3_" + runtime.GOOS + "_" + runtime.GOARCH

	var sums string
	for _, file := range []string{name + ".tar.gz", name + ".cdx.json"} {
		sums += fmt.Sprintf("%x  %s\n", sha256.Sum256(packagingRead(t, dist, file)), file)
	}
	assert.Equal(t, sums, string(packagingRead(t, dist, "SHA256SUMS")))

	packagingBuild(t, unpacked, "tar", "-xzf", filepath.Join(dist, name+".tar.gz"))
	binary := filepath.Join(unpacked, name, "snconnect")
	assert.FileExists(t, filepath.Join(unpacked, name, "LICENSE"))
	assert.FileExists(t, filepath.Join(unpacked, name, "config", "servicenow-to-kafka.yaml"))
	assert.True(t, strings.Contains(string(packagingRead(t, unpacked, name, "THIRD_PARTY_LICENSES")), "redpanda-data/benthos"))
	assert.Contains(t, harness.MustRun(t, harness.Command{Program: binary, Args: []string{"--version"}}), "Version: v1.2.3\n")

	var bom cdx.BOM
	require.NoError(t, json.Unmarshal(packagingRead(t, dist, name+".cdx.json"), &bom))
	assert.Equal(t, fmt.Sprintf("%x", sha256.Sum256(packagingRead(t, binary))), (*bom.Metadata.Component.Hashes)[0].Value)
	lists := func(module string) bool {
		return slices.ContainsFunc(*bom.Components, func(c cdx.Component) bool { return c.Name == module })
	}
	assert.True(t, lists("github.com/twmb/franz-go"))
	assert.False(t, lists("github.com/ory/dockertest/v3"), "only tests use it")

	// CI turns cgo off for everything, which gives the linking of a release without compiling twice.
	if runtime.GOOS == "linux" && os.Getenv("CGO_ENABLED") == "0" {
		executable, err := elf.Open(binary)
		require.NoError(t, err)
		defer executable.Close()
		assert.Nil(t, executable.Section(".interp"), "the binary needs a dynamic loader")
	}

	harness.MustRun(t, harness.Command{Program: binary, Args: []string{"demo"}})
}

// The clone holds the last commit, so this also finds a file that the build needs and git does not have.
func TestCloneRunsTheDemoAndInstallsAsAnRpkPlugin(t *testing.T) {
	t.Parallel()
	clone, plugins := t.TempDir(), t.TempDir()
	packagingBuild(t, clone, "git", "clone", "--quiet", "file://"+harness.RepoPath(t), ".")
	packagingBuild(t, clone, "make", "install-rpk", "demo", "RPK_PLUGIN_DIR="+plugins)

	plugin := harness.Command{Program: filepath.Join(plugins, ".rpk.ac-snconnect"), Args: []string{"--help-autocomplete"}}
	assert.Contains(t, harness.MustRun(t, plugin), `"path":"snconnect_run"`)

	// Go records the tag as it does for `go install …@v1.99.0`.
	packagingBuild(t, clone, "git", "-c", "tag.gpgSign=false", "tag", "v1.99.0")
	unstamped := filepath.Join(plugins, "unstamped")
	packagingBuild(t, clone, "go", "build", "-buildvcs=true", "-ldflags=-s -w", "-o", unstamped, "./cmd/snconnect")
	assert.Contains(t, harness.MustRun(t, harness.Command{Program: unstamped, Args: []string{"--version"}}), "Version: v1.99.0\n")
}

func TestAnotherModuleGainsOnlyTheServiceNowComponents(t *testing.T) {
	t.Parallel()
	const ours = "github.com/snconnect/snconnect"
	module, checkout := t.TempDir(), harness.RepoPath(t)
	require.NoError(t, os.CopyFS(module, os.DirFS(filepath.Join(checkout, "examples", "custom-build"))))
	require.NoError(t, os.WriteFile(filepath.Join(module, "go.sum"), packagingRead(t, checkout, "go.sum"), 0o600))
	packagingBuild(t, module, "go", "mod", "init", "example.com/custom")
	packagingBuild(t, module, "go", "mod", "edit", "-require="+ours+"@v0.0.0", "-replace="+ours+"="+checkout)
	packagingBuild(t, module, "go", "build", "-mod=mod", "-ldflags=-s -w", "-o", "custom", ".")
	custom := filepath.Join(module, "custom")

	engine := packagingNames(t, packagingBuild(t, checkout, "go", "run", "github.com/redpanda-data/benthos/v4/cmd/benthos", "list", "--format", "json"))
	gained := slices.DeleteFunc(packagingNames(t, packagingBuild(t, module, custom, "list", "--format", "json")),
		func(name string) bool { return slices.Contains(engine, name) })
	assert.ElementsMatch(t, []string{
		"inputs/servicenow_table", "inputs/servicenow_hermes", "outputs/servicenow_table", "outputs/servicenow_hermes",
		"outputs/servicenow_cmdb", "outputs/servicenow_import_set", "outputs/servicenow_event", "outputs/servicenow_attachment",
		"processors/servicenow_attachment", "bloblang-methods/servicenow_query_problems",
	}, gained)

	env := harness.StartFakeCommand(t, "--rows", "250", "--churn", "0")
	rows := harness.MustRun(t, harness.Command{Program: custom, Args: []string{"run", "export.yaml"}, Dir: module, Env: env})
	assert.Equal(t, 250, strings.Count(rows, "\n"))
	assert.Equal(t, 250, strings.Count(rows, `"number":"INC`))
}

// packagingNames returns each component and Bloblang function in the output of `list`, as "kind/name".
func packagingNames(t *testing.T, listing string) []string {
	t.Helper()
	var sections map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(listing), &sections))
	delete(sections, "version")
	delete(sections, "date")
	var all []string
	for kind, section := range sections {
		var names []string
		require.NoError(t, json.Unmarshal(section, &names), kind)
		for _, name := range names {
			all = append(all, kind+"/"+name)
		}
	}
	return all
}
