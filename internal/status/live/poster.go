package live

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/status"
)

const (
	// busyInterval keeps a snapshot's progress moving on the board.
	busyInterval = 5 * time.Second
	// boardTimeout bounds one round on the cache, which a stop or an HTTP request may be waiting for.
	boardTimeout = 3 * time.Second
)

// poster keeps the board current for the tables of one input. A failure is left to the next round, and is not logged, since
// the table's checkpoint is failing too.
type poster struct {
	board  Board
	posted map[string]post // by alias
}

type post struct {
	table status.Table
	at    time.Time
}

// update posts the tables that are due, and releases those that are no longer among them.
func (p *poster) update(ctx context.Context, tables []status.Table) {
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	gone := maps.Clone(p.posted)
	var due []status.Table
	for _, table := range tables {
		if delete(gone, table.Alias); p.posted[table.Alias].isOutdatedBy(table) {
			due = append(due, table)
		}
	}
	failures := make([]error, len(due))
	each(len(due), func(i int) { failures[i] = p.board.post(ctx, status.Entry{Table: due[i]}) })
	for i, table := range due {
		if failures[i] == nil {
			p.posted[table.Alias] = post{table, time.Now()}
		}
	}
	released := slices.Collect(maps.Values(gone))
	each(len(released), func(i int) { _ = p.board.release(ctx, released[i].table) }) // Otherwise it goes stale.
	for alias := range gone {
		delete(p.posted, alias)
	}
}

// isOutdatedBy does not look at a problem's words, which may change with every try.
func (p post) isOutdatedBy(now status.Table) bool {
	before, age := p.table, time.Since(p.at)
	sameProblem := func(a, b status.Problem) bool { return a.Part == b.Part }
	return age >= postInterval || (age >= busyInterval && len(now.Snapshots) > 0) || before.Phase != now.Phase ||
		before.Position.IsZero() != now.Position.IsZero() ||
		len(before.Snapshots) != len(now.Snapshots) || !slices.EqualFunc(before.Problems, now.Problems, sameProblem)
}
