// Package harness runs the snconnect binary and Kafka brokers for whole-binary tests.
//
// Every function fails the test instead of returning an error, and whatever it starts ends with the test, or with the
// test process when it is shared.
package harness

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a wait lasts before it fails. It is long because only a failing test pays for it.
const Patience = 2 * time.Minute

const pollEvery = 25 * time.Millisecond

var atExit struct {
	sync.Mutex
	funcs []func()
}

func onExit(f func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.funcs = append(atExit.funcs, f)
}

// Main runs a package's tests and then removes what they shared. Call it from TestMain.
func Main(m *testing.M) {
	code := m.Run()
	for _, f := range slices.Backward(atExit.funcs) {
		f()
	}
	os.Exit(code)
}

// shared makes a thing once for the whole test process. If that fails the first test to ask, it fails the later ones too.
func shared[T any](what string, create func(testing.TB) T) func(testing.TB) T {
	var once sync.Once
	var made *T
	return func(t testing.TB) T {
		t.Helper()
		once.Do(func() { made = new(create(t)) })
		require.NotNil(t, made, "an earlier test failed to get %s, and says why", what)
		return *made
	}
}

func sharedDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "snconnect-test-")
	require.NoError(t, err)
	onExit(func() { _ = os.RemoveAll(dir) })
	return dir
}

// findRoot runs at start-up, before a test can change the working directory.
var root, errRoot = findRoot()

func findRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			err = os.ErrNotExist
		}
	}
	return "", fmt.Errorf("finding go.mod: %w", err)
}

// RepoPath returns the absolute path of a file in the checkout, or of the checkout itself.
func RepoPath(t testing.TB, elem ...string) string {
	t.Helper()
	require.NoError(t, errRoot)
	return filepath.Join(root, filepath.Join(elem...))
}

// Binary returns the path of the snconnect binary: SNCONNECT_BIN, or else one built once for this test process.
var Binary = shared("the snconnect binary", func(t testing.TB) string {
	if path := os.Getenv("SNCONNECT_BIN"); path != "" {
		path, err := exec.LookPath(path)
		require.NoError(t, err)
		return path
	}
	path := filepath.Join(sharedDir(t), "snconnect")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", path, "./cmd/snconnect")
	build.Dir = RepoPath(t)
	out, err := build.CombinedOutput()
	require.NoError(t, err, "building snconnect:\n%s", out)
	return path
})

// WriteFile writes content to a file of that name in a new temporary directory, and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Eventually waits until done returns true. what completes "timed out waiting for".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("timed out after %s waiting for %s", Patience, what)
	}
}

// EventuallyNoError waits until check returns nil, and fails with its last error.
func EventuallyNoError(t testing.TB, check func() error) {
	t.Helper()
	var err error
	if !poll(func() bool { err = check(); return err == nil }) {
		t.Fatalf("still failing after %s: %v", Patience, err)
	}
}

// poll slows down as it goes, so that a costly condition does not starve what it waits for.
func poll(done func() bool) bool {
	start := time.Now()
	for !done() {
		waited := time.Since(start)
		if waited > Patience {
			return false
		}
		time.Sleep(min(max(pollEvery, waited/10), time.Second))
	}
	return true
}

var notNameCharacters = regexp.MustCompile(`[^a-z0-9]+`)

// UniqueName returns a topic or group name that no other test or run uses, since brokers are shared.
func UniqueName(t testing.TB) string {
	name := notNameCharacters.ReplaceAllString(strings.ToLower(t.Name()), "-")
	return name[:min(len(name), 40)] + "-" + strings.ToLower(rand.Text()[:8])
}
