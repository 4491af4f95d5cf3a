package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func showCommand() *cli.Command {
	var aliases pipelinecli.List
	var asJSON bool
	return pipelinecli.Command(&cli.Command{
		Name:  "show",
		Usage: "Show each table's phase, position and lag",
		Flags: []cli.Flag{tableFlag(&aliases), &cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON"}},
	}, func(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
		selections, err := selectTables(in, aliases)
		if err != nil {
			return pipelinecli.ExitUsage, err
		}
		states, err := checkpoints.Show(ctx, selections)
		if errors.Is(err, pipeline.ErrReaderRunning) {
			err = fmt.Errorf("%w. `snconnect status` asks it for each table's phase and lag; or stop it first", err)
		}
		if err != nil {
			return exitFailure, err
		}
		if asJSON {
			encoder := json.NewEncoder(in.Stdout)
			encoder.SetIndent("", "  ")
			err = encoder.Encode(map[string][]checkpoints.State{"tables": states})
		} else {
			err = printStates(in.Stdout, states)
		}
		if err != nil || slices.ContainsFunc(states, func(s checkpoints.State) bool { return s.Phase == checkpoints.Damaged }) {
			return exitFailure, err
		}
		return 0, nil
	})
}

func printStates(out io.Writer, states []checkpoints.State) error {
	text := func(stamp *servicenow.Stamp) string {
		if stamp == nil {
			return "-"
		}
		return stamp.String()
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "TABLE\tPHASE\tPOSITION (UTC)\tLAG\tDELETES (UTC)\tKEY")
	for _, s := range states {
		lag := "-"
		if s.LagSeconds != nil {
			lag = (time.Duration(*s.LagSeconds) * time.Second).String()
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Alias, s.PhaseText(), text(s.Position), lag, text(s.DeletesPosition), s.Key)
	}
	for _, s := range states {
		if s.Problem != "" {
			_, _ = fmt.Fprintf(columns, "%s: %s\n", s.Alias, s.Problem)
		}
	}
	return columns.Flush()
}
