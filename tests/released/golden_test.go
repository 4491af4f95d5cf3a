// Package released checks that today's binary still offers what each release offered.
//
// A directory under testdata holds one release: its pipelines, and text files with one fact on each line. A fact is
// "subject: property". New facts pass, and one that no longer holds fails. Never edit a release's directory. To add one,
// run this at the release's commit:
//
//	go test ./tests/released -record NAME
package released

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

var record = flag.String("record", "", "record today's facts as a new release, in testdata/`NAME`")

// factDelay is how long a running pipeline gets to show a fact. Only a failure or a recording waits for all of it.
const factDelay = 30 * time.Second

func TestMain(m *testing.M) { harness.Main(m) }

// facts is a set of lines.
type facts map[string]bool

func (f facts) add(subject, format string, args ...any) {
	f[subject+": "+fmt.Sprintf(format, args...)] = true
}

func (f facts) sorted() []string { return slices.Sorted(maps.Keys(f)) }

// lost returns each released fact that f lacks, with any new facts about the same subject.
func (f facts) lost(released facts) (lines []string) {
	for _, fact := range released.sorted() {
		if f[fact] {
			continue
		}
		subject, _, _ := strings.Cut(fact, ": ")
		line := fact
		for _, today := range f.sorted() {
			if property, same := strings.CutPrefix(today, subject+": "); same && !released[today] {
				line += "  (now: " + property + ")"
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// releasedFacts reads the file of that name in each release that has one, and returns the facts by the file's path.
func releasedFacts(t *testing.T, name string) map[string]facts {
	paths, err := filepath.Glob(filepath.Join("testdata", "*", name))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "no release has a %s", name)
	byPath := map[string]facts{}
	for _, path := range paths {
		byPath[path] = facts{}
		for line := range strings.Lines(readFile(t, path)) {
			byPath[path][strings.TrimRight(line, "\r\n")] = true
		}
		require.NotEmpty(t, byPath[path], "%s is empty", path)
	}
	return byPath
}

// assertKept fails unless today holds every fact that a release recorded under that name.
func assertKept(t *testing.T, name string, today facts) {
	t.Helper()
	if *record != "" {
		recordFile(t, name, strings.Join(today.sorted(), "\n")+"\n")
	}
	for path, released := range releasedFacts(t, name) {
		if lost := today.lost(released); len(lost) > 0 {
			t.Errorf("Users rely on these facts of %s, which no longer hold. Restore them, and leave that file as it is:\n%s",
				path, strings.Join(lost, "\n"))
		}
	}
}

// observeKept is assertKept for what commands print. They run in a subtest, so that their output does not bury a lost fact.
func observeKept(t *testing.T, name string, observe func(*testing.T, facts)) {
	t.Helper()
	today := facts{}
	if t.Run("observe", func(t *testing.T) { observe(t, today) }) {
		assertKept(t, name, today)
	}
}

// awaitKept is assertKept for facts that take time to show. It calls observe again and again to add to them.
func awaitKept(t *testing.T, name string, observe func(facts)) {
	t.Helper()
	today, released := facts{}, facts{}
	if *record == "" {
		for _, ofRelease := range releasedFacts(t, name) {
			maps.Copy(released, ofRelease)
		}
	}
	for deadline := time.Now().Add(factDelay); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		observe(today)
		if *record == "" && len(today.lost(released)) == 0 {
			break
		}
	}
	assertKept(t, name, today)
}

// recordFile adds a file to the release being recorded, and never replaces one.
func recordFile(t *testing.T, name, content string) {
	path := filepath.Join("testdata", *record, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err, "a release is recorded only once")
	_, err = file.WriteString(content)
	require.NoError(t, err)
	require.NoError(t, file.Close())
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func snconnect(t *testing.T, env harness.Env, args ...string) string {
	t.Helper()
	return harness.MustRun(t, harness.Command{Args: args, Env: env})
}
