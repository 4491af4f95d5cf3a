package live

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
)

const (
	rateWindow = 10 * time.Second
	// estimateWindow is longer, so that the time left does not jump with each page.
	estimateWindow = 2 * time.Minute
)

// Outline describes a table of which only the config is known.
func Outline(reader *capture.Config, table *capture.TableConfig) status.Table {
	return status.Table{
		Alias: table.Alias, Name: table.Name, Instance: reader.Client.Host(), Checkpoint: reader.CheckpointKeyOf(table),
		Phase: string(health.Standby), Snapshots: []status.Snapshot{}, Problems: []status.Problem{},
	}
}

// ShowProgress fills in a table's position and its snapshots.
func ShowProgress(table *status.Table, progress *checkpoint.Checkpoint) {
	if stamp := progress.Rows.Position.Stamp; stamp != servicenow.Beginning {
		table.Position = stamp.Time().UTC()
	}
	add := func(kind string, s *checkpoint.Snapshot) {
		table.Snapshots = append(table.Snapshots, status.Snapshot{Kind: kind, ID: s.ID, Rows: s.Rows, Total: s.Total, Share: s.Share()})
	}
	if progress.Backfill != nil {
		add("backfill", progress.Backfill)
	}
	// The checkpoint has them in the order of their latest progress.
	for _, resend := range slices.SortedFunc(slices.Values(progress.Resends), byID) {
		add("resend", &resend)
	}
}

func byID(a, b checkpoint.Snapshot) int { return strings.Compare(a.ID, b.ID) }

// gauge has what only watching a table over time can tell: its rates, and since when it has had each problem.
type gauge struct {
	rows      int64
	rate      meter
	resends   resends
	snapshots map[string]*meter // by id
	// noticed is when the problem of each part was first seen.
	noticed map[string]time.Time
}

func (g *gauge) fill(table *status.Table, state capture.Status) {
	table.Phase, table.Owner, table.LagSeconds = string(state.Phase), processName(), tenths(state.Lag.Seconds())
	table.Rows, table.RowsPerSecond = g.rows, tenths(g.rate.perSecond(g.rows, rateWindow))
	table.PollSeconds = state.PollInterval.Seconds()
	if state.Acknowledged != nil {
		ShowProgress(table, state.Acknowledged)
	}
	table.Problems, table.Warnings = problemsOf(state), state.Cautions
	if state.Sight != health.SeesRows {
		showAsEmpty(table, state)
	}
	g.resends.show(table, state)
	if state.Phase.IsReading() {
		g.estimate(table.Snapshots)
	} else {
		g.snapshots = nil
	}
	g.date(table.Problems)
}

// showAsEmpty leaves out a backfill that has nothing to copy. The reader keeps it, in case a role reveals rows.
func showAsEmpty(table *status.Table, state capture.Status) {
	table.Snapshots = slices.DeleteFunc(table.Snapshots, func(s status.Snapshot) bool { return s.ID == "" && s.Rows == 0 })
	isCopying := slices.ContainsFunc(table.Snapshots, func(s status.Snapshot) bool { return s.ID == "" })
	if state.Phase == health.Backfilling && !isCopying {
		table.Phase = string(health.Following)
	}
	if state.Sight == health.SeesNothing && state.Phase.IsReading() {
		table.Warnings = append(table.Warnings, "it shows no rows; if it should, check its query and the user's roles")
	}
}

func (g *gauge) estimate(snapshots []status.Snapshot) {
	meters := map[string]*meter{}
	for i, s := range snapshots {
		meters[s.ID] = cmp.Or(g.snapshots[s.ID], &meter{})
		if rate := meters[s.ID].perSecond(int64(s.Rows), estimateWindow); rate > 0 && s.Total > s.Rows {
			snapshots[i].SecondsLeft = math.Ceil(float64(s.Total-s.Rows) / rate)
		}
	}
	g.snapshots = meters
}

// date gives a start to the problems that have none of their own.
func (g *gauge) date(problems []status.Problem) {
	noticed := map[string]time.Time{}
	for i, problem := range problems {
		noticed[problem.Part] = cmp.Or(g.noticed[problem.Part], time.Now())
		problems[i].Since = cmp.Or(problem.Since, noticed[problem.Part]).UTC().Truncate(time.Second)
	}
	g.noticed = noticed
}

func tenths(value float64) float64 { return math.Round(value*10) / 10 }
