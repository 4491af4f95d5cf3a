package supervise

import (
	"context"
	"log/slog"
	"regexp"

	"github.com/snconnect/snconnect/internal/capture/health"
)

// failedReload finds the stream, if there are several, and the cause.
var failedReload = regexp.MustCompile(`(?s)^Failed to apply updated (?:stream (.+?) )?config: (.*)`)

// quoted finds the settings that a component has refused, since any of them may be a secret.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// signs tells from the engine's use of its log when a build begins or fails.
type signs struct {
	supervisor *Supervisor
	stream     string
}

func (s signs) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		switch {
		case attr.Key == "stream":
			s.stream = attr.Value.String()
		case attr.Key == "path" && attr.Value.String() == "root.input" && s.supervisor.needed():
			s.supervisor.begin(s.stream) // A build's first step is to derive the input's logger.
		}
	}
	return s
}

func (s signs) Handle(_ context.Context, record slog.Record) error {
	if parts := failedReload.FindStringSubmatch(record.Message); parts != nil {
		s.supervisor.abandon(parts[1], quoted.ReplaceAllString(parts[2], health.Hidden))
	}
	return nil
}

func (signs) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (s signs) WithGroup(string) slog.Handler { return s }
