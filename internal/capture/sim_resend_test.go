package capture_test

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// modelResend is a request to send rows again.
type modelResend struct {
	alias     string
	selection checkpoint.Selection
	// unsent holds the ids that it selected when it was made, until they are next handed out.
	unsent map[string]bool
	// unacked holds the n of each of those, until the row is next acknowledged.
	unacked map[string]int
	// binding is set from when the reader has taken the request, until a crash may have lost it.
	binding bool
	// stored is set once a checkpoint has held it.
	stored bool
}

func (s *sim) askForResend() {
	if !s.plan.Resends || s.extra.IntN(5) > 0 {
		return
	}
	p, resend := s.process, s.model.newResend()
	s.trace("resend %s %+v", resend.alias, resend.selection)
	ctx, cancel := context.WithCancel(s.t.Context())
	p.stopAsking = append(p.stopAsking, cancel)
	p.asking.Go(func() {
		if _, err := p.Resend(ctx, resend.alias, resend.selection); err == nil {
			s.model.resendTaken(resend)
		}
	})
	s.wait(time.Microsecond) // so that no stop shares its instant
}

func (s *sim) cursorField() string { return cmp.Or(s.table().CursorField, capture.DefaultCursorField) }

func (m *model) newResend() *modelResend {
	m.mu.Lock()
	defer m.mu.Unlock()
	random, tables := m.sim.extra, m.sim.plan.tables()
	resend := &modelResend{alias: tables[random.IntN(len(tables))], unsent: map[string]bool{}, unacked: map[string]int{}}
	selection, now := &resend.selection, servicenow.StampOf(m.sim.in.Now())
	selection.From = servicenow.Beginning
	switch random.IntN(6) {
	case 0:
		selection.From = now - servicenow.Stamp(random.IntN(60))
	case 1:
		selection.Cut = now - servicenow.Stamp(random.IntN(30))
	case 2:
		selection.Query = "kind=a"
	case 3: // deleted, hidden and filtered rows too
		for range 1 + random.IntN(6) {
			row := m.pick(random, func(row *modelRow) bool { return row.isIn(resend.alias) })
			if !slices.Contains(selection.IDs, row.id) {
				selection.IDs = append(selection.IDs, row.id)
			}
		}
	}
	for _, record := range m.sim.in.Visible(resend.alias, selection.Query) {
		if id := record.ID(); resend.mayName(id) && resend.spans(record.Get(m.sim.cursorField())) {
			resend.unsent[id] = true
			resend.unacked[id], _ = strconv.Atoi(record.Get("n"))
		}
	}
	m.resends = append(m.resends, resend)
	return resend
}

func (r *modelResend) mayName(id string) bool {
	return len(r.selection.IDs) == 0 || slices.Contains(r.selection.IDs, id)
}

func (r *modelResend) spans(cursor string) bool {
	stamp, err := servicenow.ParseStamp(cursor)
	if err != nil {
		return r.selection.From == servicenow.Beginning
	}
	return stamp >= r.selection.From && (r.selection.Cut == 0 || stamp < r.selection.Cut)
}

func (m *model) resendTaken(resend *modelResend) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resendsTaken++
	resend.binding, m.lastChange = true, m.sim.in.Now()
}

func (m *model) forgiveResends() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, resend := range m.resends {
		resend.binding = false
	}
}

// mayBeResent reports whether a resend can account for an event: as a row that it copied, or as the delete of one that it
// named and did not find.
func (m *model) mayBeResent(alias string, event emit.Event) bool {
	return slices.ContainsFunc(m.resends, func(resend *modelResend) bool {
		named := slices.Contains(resend.selection.IDs, event.ID)
		copied := event.Operation == emit.OpRead && resend.mayName(event.ID)
		return resend.alias == alias && (copied || (named && event.Operation == emit.OpDelete))
	})
}

func (m *model) sentAgain(alias, id string) {
	for _, resend := range m.resends {
		if resend.alias == alias {
			delete(resend.unsent, id)
		}
	}
}

func (m *model) acknowledgedAgain(key rowKey) {
	for _, resend := range m.resends {
		if resend.alias == key.alias {
			delete(resend.unacked, key.id)
		}
	}
}

// checkResends is "every selected row is sent after the request, by the resend or as a change".
func (m *model) checkResends() {
	// A replica may not show a row yet, and a stop while the cache fails loses as much as a crash.
	if plan := m.sim.plan; plan.Lag > 0 || (plan.CacheFails && plan.Restarts) {
		return
	}
	for _, resend := range m.resends {
		for _, row := range m.rows {
			_, unacked := resend.unacked[row.id]
			missing := (resend.binding && resend.unsent[row.id]) || (resend.stored && unacked)
			if missing && m.isOwed(resend.alias, row) {
				m.violate("%s: %s was not sent after the resend of %+v", resend.alias, row.id, resend.selection)
			}
		}
	}
}
