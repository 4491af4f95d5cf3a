package emit

import (
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// recheckPartial has the rows that go out without their class's columns compared once they are past the window, since it
// may have been a lagging replica that did not show them. Half the rechecks are kept for the open second.
func (l *rowLog) recheckPartial(events []Event) {
	for _, event := range events {
		if !event.partial || event.Stamp < l.sent.settled || len(l.rechecks) >= maxRechecks/2 {
			continue
		}
		row := servicenow.Record{Row: servicenow.Row{JSON: event.Body}, Stamp: event.Stamp, ModCount: int32(event.ModCount)}
		id := recheckID(keyOf(event.ID), versionOf(&row, present))
		l.rechecks[id] = checkpoint.Recheck{Content: contentOf(&row, present), Due: event.Stamp + l.window}
	}
}
