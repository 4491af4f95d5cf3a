package emit

import (
	"hash/fnv"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxRechecks bounds the checkpoint. Further rows wait until their second has closed.
const maxRechecks = 1000

// Mark is how far rows, or the delete audit, have been read.
type Mark struct {
	// Position is how far it has been read once.
	Position checkpoint.Position
	// Settled is the stamp before which no late row is expected any more.
	Settled servicenow.Stamp
}

// Changes is what the tail has found.
type Changes struct {
	// Rows match the filter, and Exits have left it.
	Rows, Exits []servicenow.Record
	// Elsewhere are rows of classes outside the table. Those that may have been sent are exits too.
	Elsewhere []servicenow.Record
	// Closed is a second that had begun before they were asked for. A row stamped from then on may still be written to
	// under the same stamp.
	Closed servicenow.Stamp
}

// rowLog knows which versions of a table's rows have been sent, and so which are news.
type rowLog struct {
	table    *Table
	members  *Members
	monitor  *health.Monitor
	window   servicenow.Stamp
	sent     *sentVersions
	rechecks map[checkpoint.Digest]checkpoint.Recheck
	position checkpoint.Position
}

// recheckID is the same whether the version is inside the filter or not.
func recheckID(k key, v version) checkpoint.Digest {
	return digestOf(k, version{stamp: v.stamp, mod: v.mod})
}

// contentOf does not depend on the order of a row's fields. Rows outside the filter all have the same.
func contentOf(row *servicenow.Record, as state) (content checkpoint.Digest) {
	if as == absent {
		return 0
	}
	for name, value := range servicenow.Members(row.JSON) {
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(name))
		_, _ = hash.Write(value)
		content += checkpoint.Digest(hash.Sum64())
	}
	return content
}

// isWanted reports whether a listed version is news, or has to be compared with what was sent.
func (l *rowLog) isWanted(row *servicenow.Record, as state, closed servicenow.Stamp) bool {
	k, v := keyOf(l.table.KeyOf(row)), versionOf(row, as)
	if l.sent.isNews(k, v) {
		return true
	}
	_, due := l.dueRecheck(k, v, closed)
	return due
}

func (l *rowLog) dueRecheck(k key, v version, closed servicenow.Stamp) (recheck checkpoint.Recheck, due bool) {
	if held, _ := l.sent.get(k); len(l.rechecks) == 0 || held.stamp != v.stamp || held.mod != v.mod {
		return recheck, false
	}
	recheck, pending := l.rechecks[recheckID(k, v)]
	return recheck, pending && closed > recheck.Due
}

// take notes a version as sent if it should be: it is newer than what has been, or it is the same with other content. An
// older one comes from a lagging replica.
func (l *rowLog) take(row *servicenow.Record, as state, closed servicenow.Stamp) bool {
	k, v := keyOf(l.table.KeyOf(row)), versionOf(row, as)
	if l.sent.isNews(k, v) {
		return l.takeNews(row, k, v, closed)
	}
	recheck, due := l.dueRecheck(k, v, closed)
	if !due {
		if row.Stamp < closed {
			l.monitor.Duplicates.Add(1)
		}
		return false
	}
	delete(l.rechecks, recheckID(k, v))
	content := contentOf(row, as)
	if content == recheck.Content {
		return false
	}
	// A lagging replica may have shown the earlier of the two writes, so look once more when none can.
	if certain := v.stamp + l.window; closed <= certain {
		l.rechecks[recheckID(k, v)] = checkpoint.Recheck{Content: content, Due: certain}
	}
	l.sent.put(k, v)
	return true
}

func (l *rowLog) takeNews(row *servicenow.Record, k key, v version, closed servicenow.Stamp) bool {
	isOpen := row.Stamp >= closed
	if isOpen && (len(l.rechecks) >= maxRechecks || l.sent.isFull()) {
		return false
	}
	if len(l.rechecks) > 0 {
		held, _ := l.sent.get(k)
		delete(l.rechecks, recheckID(k, held))
		delete(l.rechecks, recheckID(k, v)) // left by a run before this one
	}
	if isOpen {
		l.rechecks[recheckID(k, v)] = checkpoint.Recheck{Content: contentOf(row, v.state), Due: v.stamp}
	}
	l.sent.put(k, v)
	return true
}

func (l *rowLog) events(found Changes) []Event {
	events := make([]Event, 0, len(found.Rows)+len(found.Exits))
	taken := false
	for i := range found.Rows {
		row := &found.Rows[i]
		if sibling := l.table.RepeatsIDs && i > 0 && found.Rows[i-1].ID == row.ID && found.Rows[i-1].Stamp == row.Stamp; !sibling {
			taken = l.take(row, present, found.Closed)
		}
		if !taken {
			continue
		}
		if row.Stamp < l.position.Stamp {
			l.monitor.Late.Add(1)
		}
		events = append(events, l.table.change(row))
	}
	for i := range found.Exits {
		if row := &found.Exits[i]; l.take(row, absent, found.Closed) {
			events = append(events, l.table.exit(row))
		}
	}
	// One that draws no delete is taken all the same, which keeps out an earlier version that is still on its way.
	for i := range found.Elsewhere {
		if row := &found.Elsewhere[i]; l.take(row, absent, found.Closed) && l.members.mayHold(row.ID, row.Stamp) {
			events = append(events, l.table.exit(row))
		}
	}
	return events
}

// takeCopies keeps those of a page's rows that a snapshot may send, and tells the other open pages of any that they may
// hold an older version of. The tail has not, if the row was deleted or changed again before it came by.
func (l *rowLog) takeCopies(rows []servicenow.Record, page *Page) []servicenow.Record {
	rows = slices.DeleteFunc(rows, func(row servicenow.Record) bool { return !l.isCurrent(&row, page) })
	for _, other := range l.sent.pages {
		for i := range rows {
			if row := &rows[i]; other != page && row.Stamped && row.Stamp >= other.settled && row.Stamp < l.sent.settled {
				other.note(keyOf(l.table.KeyOf(row)), versionOf(row, present), false)
			}
		}
	}
	return rows
}

// isCurrent reports whether a snapshot may send one of a page's rows. It never sends a version that is news to the
// tail, which will send that itself, so it need not be remembered and cannot overtake the tail either.
func (l *rowLog) isCurrent(row *servicenow.Record, page *Page) bool {
	v := versionOf(row, present)
	if !row.Stamped || v.stamp > page.future {
		v.stamp = servicenow.Beginning // Whatever the tail has sent of it is newer.
	}
	if len(page.overtaken) == 0 && l.sent.isEmpty() {
		return v.stamp < l.sent.settled
	}
	k := keyOf(l.table.KeyOf(row))
	held, remembered := l.sent.get(k)
	switch {
	case page.isStale(k, v), remembered && held.after(v):
		return false
	case remembered && held == v:
		return true
	}
	return v.stamp < l.sent.settled
}

func (l *rowLog) moveTo(mark Mark) {
	l.position = mark.Position
	l.sent.forgetBefore(mark.Settled)
	maps.DeleteFunc(l.rechecks, func(_ checkpoint.Digest, recheck checkpoint.Recheck) bool { return recheck.Due < mark.Settled })
}

func (l *rowLog) track() checkpoint.Track {
	track := l.sent.track(l.position)
	if len(l.rechecks) > 0 {
		track.Rechecks = maps.Clone(l.rechecks)
	}
	return track
}
