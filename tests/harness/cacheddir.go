package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

// cachedDir returns a directory in the user's cache. The first time, fill creates it as dir, with work as scratch space.
func cachedDir(t testing.TB, name string, fill func(work, dir string)) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache = filepath.Join(cache, "snconnect")
	cached := filepath.Join(cache, name)
	if _, err := os.Stat(cached); err == nil {
		return cached
	}
	require.NoError(t, os.MkdirAll(cache, 0o750))
	work, err := os.MkdirTemp(cache, "resolving-")
	require.NoError(t, err)
	defer func() { _ = os.RemoveAll(work) }()
	filled := filepath.Join(work, "filled")
	fill(work, filled)
	// The rename keeps a half-filled directory out of the cache. It fails when another test process came first.
	if err := os.Rename(filled, cached); !os.IsExist(err) {
		require.NoError(t, err)
	}
	return cached
}

func runIn(t testing.TB, dir, program string, args ...string) {
	command := exec.Command(program, args...)
	command.Dir = dir
	out, err := command.CombinedOutput()
	require.NoError(t, err, "this test needs Java 17+ and Maven: %s:\n%s", command, out)
}
