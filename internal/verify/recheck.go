package verify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	waitMargin, longestDefaultWait = 5 * time.Second, 2 * time.Minute
	recheckInterval                = 500 * time.Millisecond
	lookupRows                     = 500
)

// rechecker keeps a change that is only on its way from counting as a loss.
type rechecker struct {
	options *Options
	topics  *topicSet
	scanner *scanner
	// noReader says that none is running, so that there is nothing to wait for.
	noReader bool
}

// recheck gives a running reader time to deliver, and then asks the instance again about what still differs.
func (r *rechecker) recheck(ctx context.Context, tables []*comparedTable) error {
	if err := r.awaitReader(ctx, tables); err != nil {
		return err
	}
	for _, t := range tables {
		if err := r.lookAgain(ctx, t); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	return nil
}

func (r *rechecker) patience(tables []*comparedTable) time.Duration {
	switch {
	case r.noReader || r.topics.dump != nil:
		return 0
	case r.options.Wait != nil:
		return *r.options.Wait
	}
	var slowest time.Duration
	for _, t := range tables {
		slowest = max(slowest, t.Table.PollInterval)
	}
	return min(2*slowest+waitMargin, longestDefaultWait)
}

// awaitReader waits while there are recent differences. Unless --wait says how long, it goes on for as long as they shrink.
func (r *rechecker) awaitReader(ctx context.Context, tables []*comparedTable) error {
	deadline := time.Now().Add(r.patience(tables))
	for round, before := 0, 0; ; round++ {
		if !slices.ContainsFunc(tables, func(t *comparedTable) bool { return len(t.differences) > 0 }) {
			return nil
		}
		if err := r.topics.catchUp(ctx); err != nil {
			return err
		}
		awaited := 0
		for _, t := range tables {
			dropResolved(t)
			for _, d := range t.differences {
				if d.topic != nil && !isOvertaken(t, d) && (t.isRecent(d.stamp) || r.options.Wait != nil) {
					awaited++
				}
			}
		}
		if awaited < before && r.options.Wait == nil {
			deadline = time.Now().Add(r.patience(tables))
		}
		if before = awaited; awaited == 0 || !time.Now().Before(deadline) {
			return nil
		}
		if round == 0 {
			r.options.Progress.AwaitingReader(awaited)
		}
		if err := wait.Sleep(ctx, recheckInterval); err != nil {
			return err
		}
	}
}

// isOvertaken reports whether the topic already has something later than the row that was scanned.
func isOvertaken(t *comparedTable, d difference) bool {
	e := d.topic.entries.get(d.key)
	return d.finding == ahead || (e.is(deleted) && e.stamp >= max(d.stamp, t.began))
}

// dropResolved forgets the differences that the topics, as last read, no longer show.
func dropResolved(t *comparedTable) {
	for i := range t.differences {
		switch d := &t.differences[i]; {
		case d.topic == nil:
		case d.finding.isOfRow():
			d.finding = d.check(t)
		case d.topic.entries.get(d.key).is(deleted):
			d.finding = equal
		}
	}
	t.dropEqual()
}

// lookAgain decides each difference by the row as it is now.
func (r *rechecker) lookAgain(ctx context.Context, t *comparedTable) error {
	bar := r.options.Progress.Start("Rechecking "+t.Table.Alias, func() int { return len(t.differences) })
	defer bar.Finish()
	for part := range slices.Chunk(t.differences, lookupRows) {
		var ids []string
		whole := t.window.Whole
		for _, d := range part {
			if d.finding.isOfRow() {
				ids = append(ids, r.topics.names.text(d.id))
				whole = whole || (d.finding == unknown && r.topics.dump == nil)
			}
		}
		batch, err := t.Lookup(ctx, capture.Rows{Whole: whole}, ids)
		if err != nil {
			return err
		}
		now := map[rowID][]expectation{}
		collect := func(read row, expected []expectation) { now[read.id] = append(now[read.id], expected...) }
		if err := r.scanner.expect(ctx, t, batch, whole, collect); err != nil {
			return err
		}
		for i := range part {
			if d := &part[i]; d.finding.isOfRow() {
				d.finding = r.reconsider(t, *d, now[d.id])
			}
		}
		bar.Add(len(part))
	}
	t.dropEqual()
	return nil
}

// reconsider does not excuse a version from before the run just because the row has changed again since.
func (r *rechecker) reconsider(t *comparedTable, d difference, now []expectation) finding {
	at := slices.IndexFunc(now, func(want expectation) bool { return want.topic == d.topic && want.key == d.key })
	switch {
	case at < 0 && !canQuery(r.topics.names.text(d.id)):
		return max(d.finding, unknown) // No query can ask for it.
	case at < 0:
		return changing // It has gone, or goes elsewhere now.
	case d.topic == nil && t.changedDuringRun(d.row):
		return changing
	case d.topic == nil:
		return d.finding
	}
	current, moved := now[at].check(t), now[at].row != d.row && !t.isView()
	byContent := d.topic.entries.get(d.key).version() == noVersion && d.finding != missing
	switch {
	case current == equal && !t.isView(), d.finding == ahead && moved:
		return equal
	case t.changedDuringRun(d.row), moved && byContent:
		return changing
	case d.finding == ahead && (r.topics.dump != nil || d.topic.entries.get(d.key).is(learnt)):
		return unknown // These may be in another zone, or be another time than the stamp.
	case d.finding == ahead:
		return stale // The row went back in time, as after a clone.
	case d.finding == unknown && !moved:
		return max(current, unknown)
	}
	return d.finding
}
