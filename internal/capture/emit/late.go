package emit

import (
	"context"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Late sends, as the changes that they are, those of a page's rows that the tail has gone past without seeing. Snapshot would
// leave them to a late pass, which can be minutes away. Closed is a second that had begun before they were asked for.
func (e *Emitter) Late(ctx context.Context, page *Page, rows []servicenow.Record, closed servicenow.Stamp) error {
	if e.conf.NoTail || e.conf.Table.RepeatsIDs {
		return nil
	}
	return e.stepLive(ctx, func() (events []Event) {
		log := &e.rows
		for late := range slices.Chunk(rows, 1) {
			k, v := keyOf(e.conf.Table.KeyOf(&late[0])), versionOf(&late[0], present)
			isPassed := late[0].Stamped && v.stamp >= log.sent.settled && v.stamp < min(log.position.Stamp, closed)
			// Without room to remember it, the tail could follow it with an older version.
			if isPassed && log.sent.isNews(k, v) && !log.sent.isFull() && !page.overflowed && !page.isStale(k, v) {
				events = append(events, log.events(Changes{Rows: late, Closed: closed})...)
			}
		}
		return events
	}, func() {})
}
