package checkpoint

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	notStarted capture.Phase = "not_started"
	damaged    capture.Phase = "damaged"
)

// state is what `show` says of one table.
type state struct {
	Alias string        `json:"alias"`
	Table string        `json:"table"`
	Key   string        `json:"key"`
	Phase capture.Phase `json:"phase"`

	Position        *capture.Stamp `json:"position,omitempty"`
	Settled         *capture.Stamp `json:"settled,omitempty"`
	LagSeconds      *int64         `json:"lag_seconds,omitempty"`
	DeletesPosition *capture.Stamp `json:"deletes_position,omitempty"`
	Backfill        *backfill      `json:"backfill,omitempty"`
	Problem         string         `json:"problem,omitempty"`
}

type backfill struct {
	Rows  int `json:"rows"`
	Total int `json:"total"`
	// From is the earliest stamp that is read; nil is the beginning.
	From *capture.Stamp `json:"from,omitempty"`
}

func showCommand() *cli.Command {
	var aliases pipeline.List
	var asJSON bool
	return pipeline.Command(&cli.Command{
		Name:  "show",
		Usage: "Show each table's phase, position and lag",
		Flags: []cli.Flag{tableFlag(&aliases), &cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON"}},
	}, func(ctx context.Context, in *pipeline.Invocation) (int, error) {
		selections, err := selectTables(in, aliases)
		if err != nil {
			return pipeline.ExitUsage, err
		}
		var states []state
		code := 0
		for _, s := range selections {
			found, err := s.states(ctx)
			if errors.Is(err, pipeline.ErrReaderRunning) {
				err = fmt.Errorf("%w. Its /metrics has each table's phase and lag; or stop it first", err)
			}
			if err != nil {
				return exitFailure, err
			}
			states = append(states, found...)
		}
		for _, s := range states {
			if s.Phase == damaged {
				code = exitFailure
			}
		}
		if asJSON {
			encoder := json.NewEncoder(in.Stdout)
			encoder.SetIndent("", "  ")
			err = encoder.Encode(map[string][]state{"tables": states})
		} else {
			err = printStates(in.Stdout, states)
		}
		if err != nil {
			return exitFailure, err
		}
		return code, nil
	})
}

func (s selection) states(ctx context.Context) (states []state, err error) {
	var checkpoints *pipeline.Checkpoints
	if s.UnmadeCacheFile() == "" {
		if checkpoints, err = s.OpenCheckpoints(ctx); err != nil {
			return nil, err
		}
		defer checkpoints.Close()
	}
	for _, table := range s.tables {
		var data []byte
		var found bool
		if checkpoints != nil {
			if data, found, err = checkpoints.Stored(ctx, table); err != nil {
				return nil, err
			}
		}
		states = append(states, s.stateOf(table, data, found))
	}
	return states, nil
}

func (s selection) stateOf(table *capture.TableConfig, data []byte, found bool) state {
	result := state{Alias: table.Alias, Table: table.Name, Key: s.Reader.CheckpointKeyOf(table), Phase: notStarted}
	if !found {
		return result
	}
	stored, err := capture.DecodeCheckpoint(data)
	if err != nil {
		result.Phase, result.Problem = damaged, pipeline.Damaged(table, err)
		return result
	}
	result.Phase, result.Position, result.Settled = capture.Following, &stored.Rows.Position.Stamp, &stored.Rows.Settled
	result.LagSeconds = new(max(0, int64(time.Since(result.Position.Time())/time.Second)))
	if stored.Backfill != nil {
		result.Phase, result.Backfill = capture.Backfilling, &backfill{Rows: stored.Backfill.Rows, Total: stored.Backfill.Total}
		if stored.Backfill.From != capture.Beginning {
			result.Backfill.From = &stored.Backfill.From
		}
	}
	if stored.Deletes != nil && table.Deletes != capture.DeletesOff {
		result.DeletesPosition = &stored.Deletes.Position.Stamp
	}
	result.Problem = pipeline.Refusal(table, stored)
	return result
}

func (s state) phaseText() string {
	if s.Phase == notStarted {
		return "not started"
	}
	text := string(s.Phase)
	if s.Backfill != nil && s.Backfill.From != nil {
		text += " from " + s.Backfill.From.String()
	}
	if s.Backfill != nil && s.Backfill.Total > 0 {
		text += fmt.Sprintf(" (%d of about %d rows)", s.Backfill.Rows, s.Backfill.Total)
	}
	return text
}

func printStates(out io.Writer, states []state) error {
	text := func(stamp *capture.Stamp) string {
		if stamp == nil {
			return "-"
		}
		return stamp.String()
	}
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "TABLE\tPHASE\tPOSITION (UTC)\tLAG\tDELETES (UTC)\tKEY")
	for _, s := range states {
		lag := ""
		if s.LagSeconds != nil {
			lag = (time.Duration(*s.LagSeconds) * time.Second).String()
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Alias, s.phaseText(), text(s.Position), cmp.Or(lag, "-"), text(s.DeletesPosition), s.Key)
	}
	for _, s := range states {
		if s.Problem != "" {
			_, _ = fmt.Fprintf(columns, "%s: %s\n", s.Alias, s.Problem)
		}
	}
	return columns.Flush()
}
