package verify

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// scan compares every row of a table with the topics as they were last read.
func (v *verifier) scan(ctx context.Context, t *table) (err error) {
	if t.window, err = v.windowOf(t); err != nil {
		return err
	}
	likely := 0
	for _, to := range v.topics {
		if slices.Contains(to.tables, t) {
			likely = max(likely, to.entries.len+to.entries.len/50)
		}
	}
	bar := v.Progress.Start("Comparing "+t.Table.Alias, func() int { return t.Count(ctx, t.window) })
	defer bar.Finish()
	return t.Scan(ctx, t.window, func(batch *capture.Batch) error {
		defer bar.Add(len(batch.Events))
		return v.expect(ctx, t, batch, t.window.Whole, func(r row, expected []expectation) {
			if len(expected) == 0 {
				t.dropped++
				return
			}
			t.rows = append(withRoom(t.rows, likely), r)
			for _, want := range expected {
				if want.topic != nil {
					want.finding = v.compare(t, want)
					v.claim(t, want)
				}
				if want.finding != equal {
					t.differences = append(withRoom(t.differences, likely), want)
				}
			}
		})
	})
}

// withRoom takes a list that has become long to its likely length in one step, since each step holds two copies.
func withRoom[T any](list []T, likely int) []T {
	const long = 1 << 16
	if len(list) == cap(list) && len(list) >= long && len(list) < likely {
		return append(make([]T, 0, likely), list...)
	}
	return list
}

func (v *verifier) claim(t *table, want expectation) {
	if e, found := want.topic.entries.find(want.key); found {
		e.flags |= claimed
		want.topic.entries.set(want.key, e)
		if want.finding == equal && e.mod == noMod && e.stamp != noStamp && want.mod > 0 {
			t.stampOnly++
		}
	}
}

// windowOf leaves out the rows before start_from, unless the topic shows that an earlier connector or run wrote those.
func (v *verifier) windowOf(t *table) (capture.Rows, error) {
	conf := t.Table
	// The instance's cost is per value, so only keys are read where they are enough.
	whole := t.rehearsal.NeedsBodies || v.Content || (v.dumped == nil && (conf.FullRefresh > 0 || conf.Display == shape.DisplayTrue))
	window := capture.Rows{Since: v.Since, Before: v.Before, Whole: whole}
	if v.Since == nil && conf.Start != (capture.Start{}) {
		if !conf.Start.Now {
			window.Since = new(servicenow.StampOf(conf.Start.At))
		}
		for _, to := range v.topics {
			if slices.Contains(to.tables, t) && to.oldest != noStamp && (window.Since == nil || to.oldest < *window.Since) {
				window.Since = new(to.oldest)
			}
		}
		if window.Since == nil {
			return window, errors.New("start_from is now and no record shows when that was; add --since with the time of the first run")
		}
		remark(&v.notes, "%s has a start_from, so it was compared from %v: that or the oldest record, whichever is earlier. --since overrides this.",
			conf.Alias, *window.Since)
	}
	if window.Since != nil && *window.Since == capture.Beginning {
		window.Since = nil
	}
	return window, nil
}

// expect calls each, under the lock, with every row of a batch and what the topics should hold for it. That is nothing
// for a row that the pipeline drops.
func (v *verifier) expect(ctx context.Context, t *table, batch *capture.Batch, whole bool, each func(row, []expectation)) error {
	deliveries, err := t.rehearse(ctx, batch)
	if err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.dumped == nil {
		if err := v.learnTopics(ctx, t, batch, deliveries); err != nil {
			return err
		}
		for _, to := range v.topics {
			if to.next == nil {
				if err := v.catchUp(ctx, to); err != nil {
					return err
				}
			}
		}
	}
	for i := range batch.Events {
		state := versionOf(&batch.Events[i])
		r := row{id: v.names.add(batch.Events[i].ID), stamp: state.stamp, mod: state.mod}
		each(r, v.expectations(t, r, deliveries[i], whole))
	}
	return nil
}

func (v *verifier) expectations(t *table, r row, deliveries []pipeline.Delivery, whole bool) (expected []expectation) {
	elsewhere := false
	for _, d := range deliveries {
		want := expectation{row: r, key: r.id}
		switch {
		case d.Err != nil:
			want.finding = missing
			remark(&v.notes, "The pipeline fails rows of %s, so a repair cannot deliver them: %.200v", t.Table.Alias, d.Err)
		case v.dumped != nil:
			want.topic = v.dumped
		case d.Record == nil:
			elsewhere = true
			remark(&v.notes, "What the %s output was sent is not compared; --dump can do that.", d.Sink.Name)
			continue
		default:
			want.topic = v.topicOf(d)
			v.describe(&want, &record{Record: d.Record}, whole)
		}
		if !slices.ContainsFunc(expected, func(other expectation) bool { return other.topic == want.topic && other.key == want.key }) {
			expected = append(expected, want)
		}
	}
	if elsewhere && len(expected) == 0 {
		return []expectation{{row: r, finding: unknown}}
	}
	return expected
}

// describe fills in what depends on the record that the pipeline would write.
func (v *verifier) describe(want *expectation, r *record, whole bool) {
	layout := &want.topic.layout
	if layout.byKey {
		if len(r.Key) == 0 {
			remark(&v.notes, "Records in %s have no key and no id, so they cannot be matched with rows.", want.topic.name)
			want.topic, want.finding = nil, unknown
			return
		}
		want.key = idOf(string(r.Key))
	}
	e, found := want.topic.entries.find(want.key)
	if found && e.content == 0 && !e.is(deleted) {
		return // Its version will do, and parsing the value is most of the cost.
	}
	written, _ := layout.version(r)
	order, known := written.compare(want.version())
	want.learntHolds = known && order == 0
	if whole {
		want.content = r.content()
	}
}

func (v *verifier) compare(t *table, want expectation) finding {
	e, found := want.topic.entries.find(want.key)
	if !found || e.is(deleted) {
		return missing
	}
	held := e.version()
	if e.is(learnt) && !want.learntHolds {
		held = noVersion
	}
	if held.stamp != noStamp && !strings.HasSuffix(t.Table.CursorField, "sys_updated_on") && t.Table.FullRefresh == 0 {
		held.mod = noMod // An update that leaves the cursor alone is not the reader's to find.
	}
	order, known := held.compare(want.version())
	switch {
	case order < 0:
		return stale
	case order > 0 && t.isView():
		return equal // Another row with this id is the newest.
	case order > 0:
		return ahead
	case known && !v.Content, want.content != 0 && e.content == want.content:
		return equal
	case want.topic.cluster == nil && want.stamp == noStamp:
		return equal // A dump can say no more of a row with no stamp.
	case want.content == 0 || e.content == 0 || !t.rehearsal.Repeatable || t.isView():
		return unknown
	}
	return stale
}
