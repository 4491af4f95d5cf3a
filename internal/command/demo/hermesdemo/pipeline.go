package hermesdemo

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/config"
	// Each of these registers components that the pipelines use.
	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/internal/components"
	_ "github.com/snconnect/snconnect/output"
)

const stopTimeout = 2 * time.Second

// startPipeline runs a ready-made pipeline with env as its whole environment, so that the user's own variables cannot
// lead it to a real system.
func startPipeline(file string, env map[string]string) (stop func(), err error) {
	yaml, err := config.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	builder := service.NewStreamBuilder()
	builder.SetEnvVarLookupFunc(func(name string) (string, bool) {
		value, found := env[name]
		return value, found
	})
	if err := builder.SetYAML(string(yaml) + "\nhttp: {enabled: false}\n"); err != nil {
		return nil, err
	}
	builder.SetLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	stream, err := builder.Build()
	if err != nil {
		return nil, err
	}
	ctx, abandon := context.WithCancel(context.Background())
	go func() {
		if err := stream.Run(ctx); err != nil && ctx.Err() == nil {
			slog.Error("The pipeline stopped", "file", file, "error", err)
		}
	}()
	return func() {
		_ = stream.StopWithin(stopTimeout) // the result has been checked by now
		abandon()
	}, nil
}
