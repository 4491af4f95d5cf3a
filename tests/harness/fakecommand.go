package harness

import (
	"strings"
	"testing"
)

// StartFakeCommand runs `snconnect fake` on a free port, and returns the variables that it prints for a pipeline.
func StartFakeCommand(t testing.TB, flags ...string) Env {
	t.Helper()
	fake := Start(t, Command{Args: append([]string{"fake", "--listen", "127.0.0.1:0"}, flags...)})
	fake.WaitForLog("# Ready") // the last line that it prints
	env := Env{}
	for line := range strings.Lines(fake.Stdout()) {
		if name, value, _ := strings.Cut(line, "="); pipelineVariable.MatchString(name) {
			env[name] = strings.TrimSpace(value)
		}
	}
	return env
}
