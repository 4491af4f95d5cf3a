package verify

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// scanner works out what the topics should hold for each row, and compares that with what they do hold.
type scanner struct {
	options *Options
	// mu guards the rest, and the tables' results, since batches arrive concurrently.
	mu      sync.Mutex
	topics  *topicSet
	remarks *remarks
}

// scan compares every row of a table with the topics as they were last read.
func (s *scanner) scan(ctx context.Context, t *comparedTable) (err error) {
	if t.window, err = s.windowOf(t); err != nil {
		return err
	}
	likely := 0
	for _, to := range s.topics.holding(t) {
		likely = max(likely, to.entries.len+to.entries.len/50)
	}
	bar := s.options.Progress.Start("Comparing "+t.Table.Alias, func() int { return t.Count(ctx, t.window) })
	defer bar.Finish()
	hidden := startHiddenCount(ctx, t)
	err = t.Scan(ctx, t.window, func(batch *emit.Batch) error {
		defer bar.Add(len(batch.Events))
		return s.expect(ctx, t, batch, t.window.Whole, func(r row, expected []expectation) {
			hidden.saw(r)
			if len(expected) == 0 {
				t.dropped++
				return
			}
			t.rows = append(withRoom(t.rows, likely), r)
			for _, want := range expected {
				if want.topic != nil {
					want.finding = want.check(t)
					markScanned(t, want)
				}
				if want.finding != equal {
					t.differences = append(withRoom(t.differences, likely), want)
				}
			}
		})
	})
	if err == nil {
		t.scanned, t.hidden = true, hidden.finish(ctx)
	}
	return err
}

// withRoom takes a list that has become long to its likely length in one step, since each step holds two copies.
func withRoom[T any](list []T, likely int) []T {
	const long = 1 << 16
	if len(list) == cap(list) && len(list) >= long && len(list) < likely {
		return append(make([]T, 0, likely), list...)
	}
	return list
}

// markScanned keeps a record from being taken for a ghost.
func markScanned(t *comparedTable, want expectation) {
	if e, found := want.topic.entries.find(want.key); found {
		e.flags |= scanned
		want.topic.entries.set(want.key, e)
		if want.finding == equal && e.mod == noMod && e.stamp != noStamp && want.mod > 0 {
			t.stampOnly++
		}
	}
}

// startOf is start_from, unless the topic shows that an earlier connector or run wrote older rows. It is nil for a table
// that is read from the beginning, and for a start of "now" that no record dates.
func (s *scanner) startOf(t *comparedTable) (since *servicenow.Stamp) {
	start := t.Table.Start
	if start == (capture.Start{}) {
		return nil
	}
	if !start.Now {
		since = new(servicenow.StampOf(start.At))
	}
	for _, to := range s.topics.holding(t) {
		if to.oldest != noStamp && (since == nil || to.oldest < *since) {
			since = new(to.oldest)
		}
	}
	return since
}

// windowOf leaves out the rows before the table's start.
func (s *scanner) windowOf(t *comparedTable) (capture.Rows, error) {
	conf := t.Table
	// The instance's cost is per value, so only keys are read where they are enough.
	whole := t.rehearsal.NeedsBodies || s.options.Content ||
		(s.topics.dump == nil && (conf.FullRefresh > 0 || conf.Display == shape.DisplayTrue))
	window := capture.Rows{Since: s.options.Since, Before: s.options.Before, Whole: whole}
	if s.options.Since == nil && conf.Start != (capture.Start{}) {
		if window.Since = s.startOf(t); window.Since == nil {
			return window, errors.New("start_from is now and no record shows when that was; add --since with the time of the first run")
		}
		s.remarks.note("%s has a start_from, so it was compared from %v: that or the oldest record, whichever is earlier. --since overrides this.",
			conf.Alias, *window.Since)
	}
	if window.Since != nil && *window.Since == servicenow.Beginning {
		window.Since = nil
	}
	return window, nil
}

// expect calls each, under the lock, with every row of a batch and what the topics should hold for it. That is nothing
// for a row that the pipeline drops.
func (s *scanner) expect(ctx context.Context, t *comparedTable, batch *emit.Batch, whole bool, each func(row, []expectation)) error {
	deliveries, err := t.rehearse(ctx, batch)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics.dump == nil {
		if err := s.topics.learn(ctx, t, batch, deliveries); err != nil {
			return err
		}
		if err := s.topics.readNew(ctx); err != nil {
			return err
		}
	}
	for i, event := range batch.Events {
		r := row{s.topics.names.add(event.ID), versionOf(&event)}
		each(r, s.expectations(t, r, deliveries[i], whole))
	}
	return nil
}

func (s *scanner) expectations(t *comparedTable, r row, deliveries []pipeline.Delivery, whole bool) (expected []expectation) {
	elsewhere := false
	for _, d := range deliveries {
		want := expectation{row: r, key: r.id}
		switch {
		case d.Err != nil:
			want.finding = missing
			s.remarks.note("The pipeline fails rows of %s, so a repair cannot deliver them: %.200v", t.Table.Alias, d.Err)
		case s.topics.dump != nil:
			want.topic = s.topics.dump
		case d.Record == nil:
			elsewhere = true
			s.remarks.note("What the %s output was sent is not compared; --dump can do that.", d.Sink.Name)
			continue
		default:
			want.topic = s.topics.of(d)
			s.describe(&want, &record{Record: d.Record}, whole)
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
func (s *scanner) describe(want *expectation, r *record, whole bool) {
	layout := &want.topic.layout
	if layout.byKey {
		if len(r.Key) == 0 {
			s.remarks.note("Records in %s have no key and no id, so they cannot be matched with rows.", want.topic.name)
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
	order, known := written.compare(want.version)
	want.learntHolds = known && order == 0
	if whole {
		want.content = r.content()
	}
}
