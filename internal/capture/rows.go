package capture

import (
	"context"
	"slices"
	"strings"
)

// rowTail sends each new version of a table's rows once.
type rowTail struct {
	*session
	follower *follower
	sent     *memory
}

func newRowTail(s *session) *rowTail {
	t := &rowTail{session: s, sent: newMemory(s.shared.MaxRemembered, sliceWidth(s.window), s.state.Rows.Settled)}
	t.follower = newFollower(t, s.now, s.window, s.conf.PollInterval, s.state.Rows)
	return t
}

// recover works out which of the rows in the unsettled stretch were sent before the restart. It sends nothing: the
// first poll finds the others as it finds any late row.
func (t *rowTail) recover(ctx context.Context) error {
	stored := t.state.Rows
	if len(stored.Digests) == 0 || t.proof != stampsProven {
		return nil
	}
	listed := newMemory(t.shared.MaxRemembered, Stamp(stored.Slice), stored.Settled)
	list := func(r read, as state) error {
		return t.src.scan(ctx, r, func(records []record, _ Position) error {
			for i := range records {
				if k, v := t.keyOf(&records[i]), records[i].version(as); listed.isNews(k, v) {
					listed.put(k, v)
				}
			}
			return nil
		})
	}
	unsettled := t.follower.swept(stored.Settled)
	if t.followsExits() {
		if err := list(read{span: unsettled}, absent); err != nil {
			return err
		}
	}
	if err := list(read{span: unsettled, filter: t.conf.Filter}, present); err != nil {
		return err
	}
	t.sent.adopt(listed, stored, func(version) bool { return true })
	return nil
}

func (t *rowTail) followsExits() bool { return t.conf.DeleteOnFilterExit && !t.conf.Filter.IsZero() }

// keyOf includes the stamp when that belongs to another of a view's tables than the id: rows that share the id are then
// different rows, not versions of one.
func (t *rowTail) keyOf(r *record) key {
	if t.src.repeats && prefixOf(t.conf.IDField) != prefixOf(t.conf.CursorField) {
		return keyOf(r.id + " " + r.stamp.String())
	}
	return keyOf(r.id)
}

func (t *rowTail) isQuietSince(stamp Stamp) bool { return t.sent.newest < stamp }

func (t *rowTail) moved() {
	t.sent.settle(t.follower.settled)
	t.mark()
}

func (t *rowTail) sweep(ctx context.Context, s span, reached func(Position)) error {
	if t.followsExits() {
		return t.src.scan(ctx, t.listing(s), func(listed []record, at Position) error {
			if err := t.reconcile(ctx, listed); err != nil {
				return err
			}
			reached(at)
			return nil
		})
	}
	return t.scanAhead(ctx, read{span: s, filter: t.conf.Filter, full: true}, func(records []record, at Position) error {
		if err := t.send(ctx, t.news(records)); err != nil {
			return err
		}
		reached(at)
		return nil
	})
}

// listing fetches only keys, because the instance's cost is per value.
func (t *rowTail) listing(s span) read {
	if t.followsExits() {
		return read{span: s}
	}
	return read{span: s, filter: t.conf.Filter}
}

func (t *rowTail) relist(ctx context.Context, s span, final bool, paused func() error) error {
	// Rows that the memory had no room for look new to every pass, so they get only the one that must be made.
	if forgotten := t.sent.forgotten; !final && forgotten >= s.after.Stamp {
		t.status.warnOnce("more than max_remembered_rows (%d) changed within late_commit_window, so some will be sent twice", t.sent.capacity)
		s.after = Position{Stamp: forgotten + 1}
	}
	r := t.listing(s)
	r.provisional = !final
	return t.src.scan(ctx, r, func(listed []record, _ Position) error {
		if err := t.reconcile(ctx, listed); err != nil {
			return err
		}
		t.mark()
		return paused()
	})
}

// reconcile fetches and sends those of the listed rows that have not been sent. That includes rows taken to be outside
// the filter, in case it was a lagging replica that said so.
func (t *rowTail) reconcile(ctx context.Context, listed []record) error {
	wanted := slices.DeleteFunc(listed, func(r record) bool { return !t.sent.isNews(t.keyOf(&r), r.version(present)) })
	fetched, err := t.fetchListed(ctx, read{filter: t.conf.Filter, full: true}, wanted)
	if err != nil {
		return err
	}
	events := t.news(fetched)
	if t.followsExits() {
		matching := make(map[key]bool, len(fetched))
		for i := range fetched {
			matching[t.keyOf(&fetched[i])] = true
		}
		exits, err := t.exits(ctx, slices.DeleteFunc(wanted, func(r record) bool {
			return matching[t.keyOf(&r)] || !t.sent.isNews(t.keyOf(&r), r.version(absent))
		}))
		if err != nil {
			return err
		}
		events = append(events, exits...)
	}
	// One batch, so that a stop cannot fall between the two halves of a page and repeat the first.
	return t.send(ctx, events)
}

// fetchListed leaves out a row that has changed again since, which the sweep will come to.
func (t *rowTail) fetchListed(ctx context.Context, r read, listed []record) ([]record, error) {
	if len(listed) == 0 {
		return nil, nil
	}
	ids := make([]string, len(listed))
	for i := range listed {
		ids[i] = listed[i].id
	}
	r.span = between(listed[0].stamp, listed[len(listed)-1].stamp+1)
	return t.src.lookup(ctx, r, ids, t.shared.BackfillParallelism)
}

// exits takes rows that were listed but that the filter did not return. One that still has the listed version had
// it all along, so it is outside the filter rather than changed or deleted meanwhile.
func (t *rowTail) exits(ctx context.Context, suspects []record) ([]Event, error) {
	current, err := t.fetchListed(ctx, read{}, suspects)
	if err != nil {
		return nil, err
	}
	versions := make(map[key]version, len(current))
	for i := range current {
		versions[t.keyOf(&current[i])] = current[i].version(absent)
	}
	var events []Event
	for i := range suspects {
		r := &suspects[i]
		if k, v := t.keyOf(r), r.version(absent); versions[k] == v && t.sent.isNews(k, v) {
			t.sent.put(k, v)
			event := t.deleteEvent(r.id, r.stamp)
			event.ModCount = int(r.mod)
			events = append(events, event)
		}
	}
	return events, nil
}

// news notes records as sent. It drops any that is not newer than what has been, since a lagging replica can serve an
// old version.
func (t *rowTail) news(records []record) []Event {
	events := make([]Event, 0, len(records))
	isNews := false
	for i := range records {
		r := &records[i]
		if sibling := t.src.repeats && i > 0 && records[i-1].id == r.id && records[i-1].stamp == r.stamp; !sibling {
			k, v := t.keyOf(r), r.version(present)
			if isNews = t.sent.isNews(k, v); isNews {
				t.sent.put(k, v)
			}
		}
		if !isNews {
			t.status.duplicates.Add(1)
			continue
		}
		if r.stamp < t.follower.position.Stamp {
			t.status.late.Add(1)
		}
		events = append(events, r.event(t.operationOf(r)))
	}
	return events
}

func (t *rowTail) operationOf(r *record) Operation {
	if r.mod == 0 || strings.HasSuffix(t.conf.CursorField, "sys_created_on") {
		return OpInsert
	}
	return OpUpdate
}
