// Package shipped runs the ready-made pipelines of package config inside this process.
package shipped

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/config"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/wait"

	// Each of these registers components that the pipelines use.
	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/internal/components"
	_ "github.com/snconnect/snconnect/output"
)

const stopTimeout = 4 * time.Second

// Start runs a pipeline with env as its whole environment, so that the user's own variables cannot lead it to a real
// system. It opens no port and logs only errors. stop shuts it down as SIGTERM would.
func Start(file string, env map[string]string) (stop func() error, err error) {
	yaml, err := config.Files.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return StartYAML(file, string(yaml), env)
}

// StartYAML is Start for a pipeline that is not among the ready-made ones. file names it in errors.
func StartYAML(file, yaml string, env map[string]string) (stop func() error, err error) {
	stream, err := build(yaml, env)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", file, err)
	}
	// None of the pipelines has a step that remembers, so a stop need not wait for a held write.
	kafkaio.Survey{}.Publish(stream.Resources())
	ctx, abandon := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- stream.Run(ctx) }()
	return func() error {
		defer abandon()
		if err := stream.StopWithin(stopTimeout); err != nil {
			select {
			case failure := <-ended:
				err = cmp.Or(failure, err)
			default:
			}
			return fmt.Errorf("%s did not stop cleanly: %w", file, err)
		}
		return nil
	}, nil
}

func build(yaml string, env map[string]string) (*service.Stream, error) {
	builder := service.NewStreamBuilder()
	builder.SetEnvVarLookupFunc(func(name string) (string, bool) {
		value, found := env[name]
		return value, found
	})
	if err := builder.SetYAML(yaml + "\nhttp: {enabled: false}\n"); err != nil {
		return nil, err
	}
	builder.SetLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	return builder.Build()
}

// Await repeats check until a pipeline has made it pass, and fails with what it last found wrong.
func Await(ctx context.Context, check func() error) error {
	const interval = 100 * time.Millisecond
	var problem error // A check that ctx cuts short says less than the one before it.
	err := wait.Retry(ctx, wait.Backoff{First: interval, Longest: interval}, check, func(f wait.Failure) bool {
		problem = f.Err
		return true
	})
	if err != nil {
		return fmt.Errorf("out of time: %w", cmp.Or(problem, err))
	}
	return nil
}
