// Package command is the snconnect command line: Benthos' own commands and ours.
package command

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/fake"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/version"
)

// drainTime is how long a pipeline gets to acknowledge what is in flight after a permanent failure.
const drainTime = 2 * time.Second

func commands() []*cli.Command {
	return []*cli.Command{
		fake.Command(),
	}
}

// Main runs the command line and returns the process's exit code.
func Main() int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-fatal.Reported():
			time.AfterFunc(drainTime, cancel)
		case <-ctx.Done():
		}
	}()

	opts := []service.CLIOptFunc{
		service.CLIOptSetBinaryName("snconnect"),
		service.CLIOptSetProductName("snconnect"),
		service.CLIOptSetVersion(version.Version, version.Date),
	}
	for _, c := range commands() {
		opts = append(opts, service.CLIOptAddCommand(c))
	}
	code, err := service.RunCLIToCode(ctx, opts...)
	if failure := fatal.Err(); failure != nil {
		code, err = max(code, 1), failure
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	return code
}
