// Package command is the snconnect command line: Benthos' own commands and ours.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/check"
	"github.com/snconnect/snconnect/internal/command/checkpoint"
	"github.com/snconnect/snconnect/internal/command/demo"
	"github.com/snconnect/snconnect/internal/command/fake"
	"github.com/snconnect/snconnect/internal/command/migrate"
	"github.com/snconnect/snconnect/internal/command/preview"
	"github.com/snconnect/snconnect/internal/command/replicate"
	"github.com/snconnect/snconnect/internal/command/requests"
	"github.com/snconnect/snconnect/internal/command/starter"
	"github.com/snconnect/snconnect/internal/command/status"
	"github.com/snconnect/snconnect/internal/command/supervise"
	"github.com/snconnect/snconnect/internal/command/tables"
	"github.com/snconnect/snconnect/internal/command/verify"
	"github.com/snconnect/snconnect/internal/fatal"
)

// Main runs the command line and returns the process's exit code.
func Main() int {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-fatal.Reported():
			time.AfterFunc(supervise.DrainTime, cancel)
		case <-ctx.Done():
		}
	}()

	args, err := loadEnvFiles(engineArgs(os.Args))
	if err == nil {
		args, err = lintReplicationFiles(args)
	}
	if err == nil {
		err = checkSecretQuoting(args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		if slices.Contains(os.Args, "verify") {
			return 2 // Its 1 means that rows are lost.
		}
		return 1
	}

	go collectSoonerForLargeEstates(ctx)
	var failures failureReporter
	var survey surveyor
	supervisor := supervise.New(ctx)
	var console consoleServer
	signals := newSignalKeeper(ctx, cancel)
	opts := slices.Concat(branding(), []service.CLIOptFunc{
		service.CLIOptAddTeeLogger(slog.New(slog.NewMultiHandler(&failures, supervisor.LogHandler()))),
		service.CLIOptOnStreamStart(func(summary *service.RunningStreamSummary) error {
			defer signals.noteStart()
			return supervisor.NoteStart(summary)
		}),
		service.CLIOptOnConfigParse(func(conf *service.ParsedConfig) error {
			signals.noteConfig(conf)
			survey.noteConfig(conf)
			return errors.Join(failures.noteConfig(conf), supervisor.NoteConfig(conf), console.serve(ctx, conf))
		}),
		service.CLIOptSetArgs(args...),
		service.CLIOptCustomRunFlags([]cli.Flag{telemetryFlag()}, func(c *cli.Context) error {
			survey.noteFlags(c)
			supervisor.NoteFlags(c)
			console.noteFlags(c)
			return failures.noteFlags(c)
		}),
		service.CLIOptAddCommand(check.Command()),
		service.CLIOptAddCommand(checkpoint.Command()),
		service.CLIOptAddCommand(demo.Command()),
		service.CLIOptAddCommand(fake.Command()),
		service.CLIOptAddCommand(migrate.Command()),
		service.CLIOptAddCommand(replicate.Command(pipelineSchema, serveReplications)),
		service.CLIOptAddCommand(requests.Pause()),
		service.CLIOptAddCommand(requests.Resend()),
		service.CLIOptAddCommand(requests.Resume()),
		service.CLIOptAddCommand(preview.Command()),
		service.CLIOptAddCommand(starter.Command()),
		service.CLIOptAddCommand(tables.Command()),
		service.CLIOptAddCommand(status.Command()),
		service.CLIOptAddCommand(verify.Command()),
	})
	runEngine := func() (int, error) { return service.RunCLIToCode(signals, opts...) }
	var code int
	if isCreate(args) {
		code, err = withOptionalFieldsOff(runEngine)
	} else {
		code, err = runEngine()
	}
	permanent := cmp.Or(fatal.Err(), supervisor.Err())
	if permanent != nil {
		code = max(code, 1)
	}
	if line := failures.lastWords(err, permanent); line != "" {
		fmt.Fprintln(os.Stderr, line)
	}
	return code
}
