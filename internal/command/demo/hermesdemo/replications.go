package hermesdemo

import (
	_ "embed"
	"log/slog"
	"os"

	"github.com/redpanda-data/benthos/v4/public/service"

	replicatecommand "github.com/snconnect/snconnect/internal/command/replicate"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/yamltext"
)

//go:embed replications.yaml
var replicationsYAML string

// loadReplications fills the variables in from env alone, so that the user's own cannot lead the demo to a real system.
func loadReplications(env map[string]string) (*replicate.File, error) {
	text := os.Expand(replicationsYAML, func(name string) string { return yamltext.Scalar(env[name]) })
	return replicate.Parse("replications.yaml", []byte(text))
}

// startReplications does what `snconnect replicate` does, but opens no port and logs only errors.
func startReplications(file *replicate.File) (*replicate.Set, error) {
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return replicate.Start(file, replicatecommand.NewEngine(log, nil), live.Process, service.NewLoggerFromSlog(log))
}
