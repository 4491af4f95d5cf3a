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

// recheck gives a running reader time to deliver, and then asks the instance again about what still differs.
func (v *verifier) recheck(ctx context.Context) error {
	// Records that arrive from here on may be of rows that the scan was too early for.
	if err := v.findGhosts(ctx); err != nil {
		return err
	}
	if err := v.awaitReader(ctx); err != nil {
		return err
	}
	for _, t := range v.selected() {
		if err := v.lookAgain(ctx, t); err != nil {
			return fmt.Errorf("table %s: %w", t.Table.Alias, err)
		}
	}
	return nil
}

func (v *verifier) patience() time.Duration {
	switch {
	case v.Repair != nil || v.dumped != nil:
		return 0
	case v.Wait != nil:
		return *v.Wait
	}
	var slowest time.Duration
	for _, t := range v.selected() {
		slowest = max(slowest, t.Table.PollInterval)
	}
	return min(2*slowest+waitMargin, longestDefaultWait)
}

// awaitReader waits while there are recent differences. Unless --wait says how long, it goes on for as long as they shrink.
func (v *verifier) awaitReader(ctx context.Context) error {
	deadline := time.Now().Add(v.patience())
	for round, before := 0, 0; ; round++ {
		if !slices.ContainsFunc(v.selected(), func(t *table) bool { return len(t.differences) > 0 }) {
			return nil
		}
		if err := v.catchUpAll(ctx); err != nil {
			return err
		}
		awaited := 0
		for _, t := range v.selected() {
			v.dropResolved(t)
			for _, d := range t.differences {
				if d.topic != nil && !t.isOvertaken(d) && (t.isRecent(d) || v.Wait != nil) {
					awaited++
				}
			}
		}
		if awaited < before && v.Wait == nil {
			deadline = time.Now().Add(v.patience())
		}
		if before = awaited; awaited == 0 || !time.Now().Before(deadline) {
			return nil
		}
		if round == 0 {
			v.Progress.AwaitingReader(awaited)
		}
		if err := wait.Sleep(ctx, recheckInterval); err != nil {
			return err
		}
	}
}

// isOvertaken reports whether the topic already has something later than the row that was scanned.
func (t *table) isOvertaken(d difference) bool {
	e := d.topic.entries.get(d.key)
	return d.finding == ahead || (e.is(deleted) && e.stamp >= max(d.stamp, t.began))
}

// isRecent reports whether a reader that is keeping up may still come to the change.
func (t *table) isRecent(d difference) bool {
	return d.stamp >= t.began-capture.Stamp((t.source.Reader.LateCommitWindow+2*t.Table.PollInterval+waitMargin)/time.Second)
}

func (v *verifier) dropResolved(t *table) {
	for i := range t.differences {
		switch d := &t.differences[i]; {
		case d.topic == nil:
		case d.finding != ghost && d.finding != changing:
			d.finding = v.compare(t, *d)
		case d.topic.entries.get(d.key).is(deleted):
			d.finding = equal
		}
	}
	t.differences = slices.DeleteFunc(t.differences, func(d difference) bool { return d.finding == equal })
}

// lookAgain settles each difference by the row as it is now.
func (v *verifier) lookAgain(ctx context.Context, t *table) error {
	bar := v.Progress.Start("Rechecking "+t.Table.Alias, func() int { return len(t.differences) })
	defer bar.Finish()
	for part := range slices.Chunk(t.differences, lookupRows) {
		var ids []string
		whole := t.window.Whole
		for _, d := range part {
			if d.finding != ghost && d.finding != changing {
				ids = append(ids, v.names.text(d.id))
				whole = whole || (d.finding == unknown && v.dumped == nil)
			}
		}
		batch, err := t.Lookup(ctx, capture.Rows{Whole: whole}, ids)
		if err != nil {
			return err
		}
		now := map[rowID][]expectation{}
		if err := v.expect(ctx, t, batch, whole, func(r row, expected []expectation) { now[r.id] = append(now[r.id], expected...) }); err != nil {
			return err
		}
		for i := range part {
			if d := &part[i]; d.finding != ghost && d.finding != changing {
				d.finding = v.settle(t, *d, now[d.id])
			}
		}
		bar.Add(len(part))
	}
	t.differences = slices.DeleteFunc(t.differences, func(d difference) bool { return d.finding == equal })
	return nil
}

// settle does not excuse a version from before the run just because the row has changed again since.
func (v *verifier) settle(t *table, d difference, now []expectation) finding {
	at := slices.IndexFunc(now, func(want expectation) bool { return want.topic == d.topic && want.key == d.key })
	switch {
	case at < 0 && !canQuery(v.names.text(d.id)):
		return max(d.finding, unknown) // No query can ask for it.
	case at < 0:
		return changing // It has gone, or goes elsewhere now.
	case d.topic == nil && t.changedDuringRun(d.row):
		return changing
	case d.topic == nil:
		return d.finding
	}
	current, moved := v.compare(t, now[at]), now[at].row != d.row && !t.isView()
	byContent := d.topic.entries.get(d.key).version() == noVersion && d.finding != missing
	switch {
	case current == equal && !t.isView(), d.finding == ahead && moved:
		return equal
	case t.changedDuringRun(d.row), moved && byContent:
		return changing
	case d.finding == ahead && (v.dumped != nil || d.topic.entries.get(d.key).is(learnt)):
		return unknown // These may be in another zone, or be another time than the stamp.
	case d.finding == ahead:
		return stale // The row went back in time, as after a clone.
	case d.finding == unknown && !moved:
		return max(current, unknown)
	}
	return d.finding
}
