package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/pipeline"
)

type reset struct {
	aliases      pipelinecli.List
	to           string
	acceptFilter bool
}

func resetCommand() *cli.Command {
	var r reset
	return pipelinecli.Command(&cli.Command{
		Name:        "reset",
		Usage:       "Move tables to a time or the beginning, or accept a changed query",
		Description: "The reader must be stopped, or with a shared cache its tables paused; resend needs neither. Without --table, it applies to every table.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Destination: &r.to, Usage: "read on from `WHEN`: beginning, now, or a date or time (inclusive, and UTC unless it has an offset)"},
			&cli.BoolFlag{Name: "accept-filter", Destination: &r.acceptFilter, Usage: "keep the position under the pipeline's present query"},
			tableFlag(&r.aliases),
		},
	}, r.run)
}

func (r *reset) run(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	if r.to = strings.TrimSpace(r.to); r.to == "" && !r.acceptFilter {
		return pipelinecli.ExitUsage, errors.New("say where to start with --to beginning, --to now or --to TIME; or keep the position under a changed query with --accept-filter")
	}
	change := checkpoints.Reset{Log: in.Stderr}
	if r.to != "" {
		start, err := capture.ParseStart(r.to)
		if err != nil {
			return pipelinecli.ExitUsage, fmt.Errorf("--to: %w", err)
		}
		change.To = &start
	}
	selections, err := selectTables(in, r.aliases)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	err = change.Run(ctx, selections, func(alias, summary string) { _, _ = fmt.Fprintf(in.Stdout, "%s: %s\n", alias, summary) })
	if errors.Is(err, pipeline.ErrReaderRunning) {
		err = fmt.Errorf("%w. Stop it first; or, to send rows again while it runs, use `snconnect resend`", err)
	}
	if err != nil {
		return exitFailure, err
	}
	return 0, nil
}
