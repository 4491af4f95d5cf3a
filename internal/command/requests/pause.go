package requests

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/status/gather"
)

// Pause returns `snconnect pause`.
func Pause() *cli.Command {
	var aliases pipelinecli.List
	return pipelinecli.Command(&cli.Command{
		Name:        "pause",
		Usage:       "Stop reading a table, until resume",
		Description: "The table keeps its checkpoint, makes no requests and raises no stall alert.\n" + howItArrives,
		Flags:       []cli.Flag{tableFlag(&aliases, "the table with this `ALIAS`; may be repeated")},
	}, func(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
		return forEach(in, aliases, func(table *control.Table) error {
			if err := table.Pause(ctx); err != nil {
				return err
			}
			say(in, table, "paused until `snconnect resume`. %s", whenTaken(table))
			return nil
		})
	})
}

type resume struct {
	aliases    pipelinecli.List
	rejectHeld bool
	label      string
}

// Resume returns `snconnect resume`.
func Resume() *cli.Command {
	var r resume
	return pipelinecli.Command(&cli.Command{
		Name:        "resume",
		Usage:       "Carry on with a paused table, or fail the messages that a writer is holding",
		Description: "A table carries on from its checkpoint, and loses nothing.\n" + howItArrives,
		Flags: []cli.Flag{
			tableFlag(&r.aliases, "the table with this `ALIAS`; may be repeated"),
			&cli.BoolFlag{Name: "reject-held", Destination: &r.rejectHeld, Usage: "fail the messages that the running process's writers are holding"},
			&cli.StringFlag{Name: "output", Destination: &r.label, Usage: "with --reject-held, only those of the output with this `LABEL`"},
		},
	}, r.run)
}

func (r *resume) run(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	switch {
	case r.rejectHeld && len(r.aliases) > 0:
		return pipelinecli.ExitUsage, errors.New("--reject-held is about writers and --table about readers; run resume once for each, " +
			"and choose a writer with --output LABEL")
	case r.rejectHeld:
		return r.reject(ctx, in)
	case r.label != "":
		return pipelinecli.ExitUsage, errors.New("--output goes with --reject-held")
	case len(r.aliases) == 0:
		return pipelinecli.ExitUsage, fmt.Errorf("%w, or give --reject-held", errNoTable)
	}
	return forEach(in, r.aliases, func(table *control.Table) error {
		standing, err := table.Standing(ctx)
		if err != nil {
			return err
		}
		if err := table.Resume(ctx); err != nil {
			return err
		}
		if standing.Paused {
			say(in, table, "resumed. %s", whenTaken(table))
		} else {
			say(in, table, "it was not paused.")
		}
		return nil
	})
}

func (r *resume) reject(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	file, err := in.Load()
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	running, err := gather.New(file)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	rejected, err := running.RejectHeld(ctx, r.label)
	switch {
	case errors.Is(err, control.ErrNoProcess):
		return exitFailure, fmt.Errorf("%w. Only a running writer holds messages; give this command the same file and variables as that process", err)
	case err != nil:
		return exitFailure, err
	case rejected == 0:
		_, _ = fmt.Fprintln(in.Stdout, "No message was held that could be rejected.")
	default:
		_, _ = fmt.Fprintf(in.Stdout, "Rejected %s.\n", english.Plural(rejected, "held message", ""))
	}
	return 0, nil
}

func forEach(in *pipelinecli.Invocation, aliases []string, ask func(*control.Table) error) (int, error) {
	tables, err := findTables(in, aliases)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	for _, table := range tables {
		err := ask(table)
		table.Close()
		if err != nil {
			return exitFailure, fmt.Errorf("%s: %w", table.Config.Alias, err)
		}
	}
	return 0, nil
}
