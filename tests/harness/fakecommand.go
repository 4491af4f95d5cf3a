package harness

import (
	"slices"
	"strings"
	"testing"
)

// StartFakeCommand runs `snconnect fake` on a free port, and returns the variables that it prints for a pipeline.
func StartFakeCommand(t testing.TB, flags ...string) Env {
	t.Helper()
	fake := Start(t, Command{Args: append([]string{"fake", "--listen", "127.0.0.1:0"}, flags...)})
	last := "SERVICENOW_PASSWORD"
	if slices.Contains(flags, "--kafka") {
		last = "KAFKA_BROKERS"
	}
	env := Env{}
	fake.WaitUntil("the fake to print "+last, func() bool {
		for line := range strings.Lines(fake.Stdout()) {
			if name, value, _ := strings.Cut(line, "="); pipelineVariable.MatchString(name) && strings.HasSuffix(value, "\n") {
				env[name] = strings.TrimSpace(value)
			}
		}
		return env[last] != ""
	})
	return env
}
