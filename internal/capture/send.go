package capture

import (
	"context"
	"encoding/json"
)

// send shapes events and hands them out. Unless they come from a backfill, where no id repeats, they keep their order by key.
func (s *session) send(ctx context.Context, events []Event) error {
	if len(events) == 0 {
		return nil
	}
	if err := s.shapeBodies(ctx, events); err != nil {
		return err
	}
	schema := s.shaper.Schema()
	ordered := events[0].Operation != OpRead
	for len(events) > 0 {
		n := len(events)
		if ordered {
			n = s.distinctKeys(events)
		}
		if err := s.ledger.send(ctx, &Batch{Table: s.conf, Events: events[:n:n], Schema: schema}, ordered); err != nil {
			return err
		}
		events = events[n:]
	}
	return nil
}

// distinctKeys counts the leading events in which no row comes twice. Rows of a view that share an id and a stamp are
// one version, and stay together.
func (s *session) distinctKeys(events []Event) int {
	seen := make(map[string]struct{}, len(events))
	for i, event := range events {
		sibling := s.src.repeats && i > 0 && events[i-1].ID == event.ID && events[i-1].Stamp == event.Stamp
		if _, repeated := seen[event.ID]; repeated && !sibling {
			return i
		}
		seen[event.ID] = struct{}{}
	}
	return len(events)
}

func (s *session) shapeBodies(ctx context.Context, events []Event) error {
	rows, bodies := make([]*Event, 0, len(events)), make([][]byte, 0, len(events))
	for i := range events {
		if events[i].Operation != OpDelete {
			rows, bodies = append(rows, &events[i]), append(bodies, events[i].Body)
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return s.status.persist(ctx, func() error {
		shaped, err := s.shaper.Shape(ctx, bodies)
		if err != nil {
			return err
		}
		for i, row := range rows {
			row.Body = shaped.Bodies[i]
			if shaped.Errs != nil {
				row.Err = shaped.Errs[i]
			}
		}
		return nil
	})
}

func (s *session) deleteEvent(id string, stamp Stamp) Event {
	event := Event{Operation: OpDelete, ID: id, Stamp: stamp, Stamped: true, ModCount: -1}
	if s.conf.Deletes != DeletesTombstone {
		event.Body, _ = json.Marshal(map[string]string{s.conf.IDField: id}) // Strings always encode.
	}
	return event
}
