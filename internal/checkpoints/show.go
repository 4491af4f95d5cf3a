package checkpoints

import (
	"context"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// The phases that only a stored checkpoint has.
const (
	NotStarted health.Phase = "not_started"
	Damaged    health.Phase = "damaged"
)

// State is what a table's checkpoint says.
type State struct {
	Alias string       `json:"alias"`
	Table string       `json:"table"`
	Key   string       `json:"key"`
	Phase health.Phase `json:"phase"`

	Position        *servicenow.Stamp `json:"position,omitempty"`
	Settled         *servicenow.Stamp `json:"settled,omitempty"`
	LagSeconds      *int64            `json:"lag_seconds,omitempty"`
	DeletesPosition *servicenow.Stamp `json:"deletes_position,omitempty"`
	Backfill        *Backfill         `json:"backfill,omitempty"`
	Problem         string            `json:"problem,omitempty"`
}

// Backfill is the progress of a first copy.
type Backfill struct {
	Rows  int `json:"rows"`
	Total int `json:"total"`
	// From is the earliest stamp that is read; nil is the beginning.
	From *servicenow.Stamp `json:"from,omitempty"`
}

// Show reads the tables' checkpoints. It returns pipeline.ErrReaderRunning if a reader holds the cache.
func Show(ctx context.Context, selections []Selection) (states []State, err error) {
	for _, s := range selections {
		found, err := s.states(ctx)
		if err != nil {
			return nil, err
		}
		states = append(states, found...)
	}
	return states, nil
}

func (s Selection) states(ctx context.Context) (states []State, err error) {
	var checkpoints *pipeline.Checkpoints
	if s.source.UnmadeCacheFile() == "" {
		if checkpoints, err = s.source.OpenCheckpoints(ctx); err != nil {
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
		states = append(states, StateOf(s.source, table, data, found))
	}
	return states, nil
}

// StateOf takes a checkpoint as it is stored, however damaged.
func StateOf(source *pipeline.Source, table *capture.TableConfig, data []byte, found bool) State {
	result := State{Alias: table.Alias, Table: table.Name, Key: source.Reader.CheckpointKeyOf(table), Phase: NotStarted}
	if !found {
		return result
	}
	stored, err := checkpoint.Decode(data)
	if err != nil {
		result.Phase = Damaged
		result.Problem = fmt.Sprintf("the checkpoint cannot be read: %v; restore it, or run "+
			"`snconnect checkpoint reset --table %s --to TIME` (or --to beginning)", err, table.Alias)
		return result
	}
	result.Phase, result.Position, result.Settled = health.Following, &stored.Rows.Position.Stamp, &stored.Rows.Settled
	result.LagSeconds = new(max(0, int64(time.Since(result.Position.Time())/time.Second)))
	if stored.Backfill != nil {
		result.Phase, result.Backfill = health.Backfilling, &Backfill{Rows: stored.Backfill.Rows, Total: stored.Backfill.Total}
		if stored.Backfill.From != servicenow.Beginning {
			result.Backfill.From = &stored.Backfill.From
		}
	}
	if stored.Deletes != nil && table.Deletes != capture.DeletesOff {
		result.DeletesPosition = &stored.Deletes.Position.Stamp
	}
	if stored.Scope != table.Scope() && table.OnQueryChange == capture.RefuseChange {
		result.Problem = fmt.Sprintf("the checkpoint was made for %v, and the pipeline now has %v; run "+
			"`snconnect checkpoint reset --table %s` with --accept-filter to keep the position, "+
			"or with --to beginning to start again", stored.Scope, table.Scope(), table.Alias)
	}
	return result
}

// PhaseText words the phase and its progress.
func (s State) PhaseText() string {
	if s.Phase == NotStarted {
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
