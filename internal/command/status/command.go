// Package status is the command that shows what a pipeline is doing.
package status

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/gather"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	exitUnknown   = 1
	watchInterval = 2 * time.Second
)

// Command returns `snconnect status`.
func Command() *cli.Command {
	var asJSON, watching bool
	return pipelinecli.Command(&cli.Command{
		Name:  "status",
		Usage: "Show what a pipeline or a replication file is doing, and what holds it up",
		Description: "Asks the process at the pipeline's http.address. If none answers, it shows what the checkpoint cache holds.\n" +
			"Exits 0 whatever the tables' state, 1 if that cannot be found out, and 2 for a wrong command line or pipeline.",
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON; with --watch, one line each time"},
			&cli.BoolFlag{Name: "watch", Destination: &watching, Usage: "show it again every 2 seconds, until interrupted"},
		},
	}, func(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
		pipeline, err := open(in)
		if err != nil {
			return pipelinecli.ExitUsage, err
		}
		defer pipeline.Close()
		if watching {
			err = watch(ctx, in, pipeline, asJSON)
		} else {
			err = showOnce(ctx, in.Stdout, pipeline, asJSON)
		}
		if err != nil {
			return exitUnknown, errors.New(printable(err.Error()))
		}
		return 0, nil
	})
}

// subject is a pipeline or a replication file.
type subject interface {
	Report(context.Context) (status.Report, error)
	Close()
}

func open(in *pipelinecli.Invocation) (subject, error) {
	if replicate.IsFile(in.Path) {
		return gather.NewReplications(in.Path)
	}
	file, err := in.Load()
	if err != nil {
		return nil, err
	}
	return gather.New(file)
}

func showOnce(ctx context.Context, out io.Writer, pipeline subject, asJSON bool) error {
	report, err := pipeline.Report(ctx)
	switch {
	case err != nil:
		return err
	case asJSON:
		return writeJSON(out, report, "  ")
	}
	_, err = io.WriteString(out, render(report))
	return err
}

// watch goes on through failures, such as those of a restart. It ends when it cannot print.
func watch(ctx context.Context, in *pipelinecli.Invocation, pipeline subject, asJSON bool) (err error) {
	for {
		switch report, failure := pipeline.Report(ctx); {
		case ctx.Err() != nil:
		case failure != nil && asJSON:
			_, err = io.WriteString(in.Stderr, printable(failure.Error())+"\n")
		case failure != nil:
			err = redraw(in.Stdout, printable(failure.Error())+"\n")
		case asJSON:
			err = writeJSON(in.Stdout, report, "")
		default:
			err = redraw(in.Stdout, render(report))
		}
		if err != nil || wait.Sleep(ctx, watchInterval) != nil {
			return err
		}
	}
}
