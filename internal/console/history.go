package console

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	step           = time.Minute
	steps          = 60
	sampleInterval = 5 * time.Second
)

// History is the answer to GET history. Its series run from the oldest step to the one that End lies in.
type History struct {
	StepSeconds int       `json:"step_seconds"`
	End         time.Time `json:"end"`
	Tables      []Series  `json:"tables"`
}

// Series has a table's highest lag and mean rate in each step.
type Series struct {
	Stream        string    `json:"stream,omitempty"`
	Input         string    `json:"input,omitempty"`
	Alias         string    `json:"alias"`
	LagSeconds    []float64 `json:"lag_seconds"`
	RowsPerSecond []float64 `json:"rows_per_second"`
}

// history keeps the last hour of the tables that this process reads. It goes by names, and so outlasts a reload.
type history struct {
	mu     sync.Mutex
	trails map[tableID]*trail
	// present are the tables of the latest sample.
	present []tableID
}

type tableID struct{ stream, input, alias string }

type trail struct {
	points []point // one for each step, the oldest first
	// rows is the table's count when it was last seen.
	rows int64
	seen time.Time
}

type point struct {
	lag     float64
	rows    int64
	watched time.Duration
}

func (h *history) record(ctx context.Context, registry *live.Registry) {
	for wait.Sleep(ctx, sampleInterval) == nil {
		h.sample(registry)
	}
}

func (h *history) sample(registry *live.Registry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var tables []status.Table
	for _, in := range registry.Inputs() {
		tables = append(tables, in.OwnTables()...)
	}
	h.add(tables)
}

func (h *history) add(tables []status.Table) {
	now := time.Now()
	if h.trails == nil {
		h.trails = map[tableID]*trail{}
	}
	maps.DeleteFunc(h.trails, func(_ tableID, t *trail) bool { return now.Sub(t.seen) > steps*step })
	h.present = nil
	for _, table := range tables {
		id := tableID{table.Stream, table.Input, table.Alias}
		if h.trails[id] == nil {
			h.trails[id] = &trail{points: []point{{}}, seen: now}
		}
		h.trails[id].add(table, now)
		h.present = append(h.present, id)
	}
}

func (t *trail) add(table status.Table, now time.Time) {
	passed := max(0, now.Truncate(step).Sub(t.seen.Truncate(step))/step)
	for range min(passed, steps) {
		if len(t.points) == steps {
			t.points = slices.Delete(t.points, 0, 1) // In place, so that an hour never takes the room of two.
		}
		t.points = append(t.points, point{})
	}
	if table.Rows < t.rows {
		t.rows = 0 // A reload has made the input anew.
	}
	last := &t.points[len(t.points)-1]
	last.lag, last.rows = max(last.lag, table.LagSeconds), last.rows+table.Rows-t.rows
	last.watched += min(now.Sub(t.seen), step)
	t.rows, t.seen = table.Rows, now
}

func (h *history) report() History {
	h.mu.Lock()
	defer h.mu.Unlock()
	report := History{StepSeconds: int(step.Seconds()), End: time.Now().UTC(), Tables: []Series{}}
	for _, id := range h.present {
		points := h.trails[id].points
		series := Series{Stream: id.stream, Input: id.input, Alias: id.alias}
		series.LagSeconds, series.RowsPerSecond = make([]float64, len(points)), make([]float64, len(points))
		for i, p := range points {
			rate := float64(p.rows) / max(p.watched, sampleInterval).Seconds()
			series.LagSeconds[i], series.RowsPerSecond[i] = p.lag, math.Round(rate*100)/100
		}
		report.Tables = append(report.Tables, series)
	}
	return report
}
