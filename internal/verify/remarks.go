package verify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/capture"
)

// Plural words a count, such as "1,024 rows".
func Plural(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// maxRemarks bounds the notes and the doubts, some of which quote a row's error.
const maxRemarks = 50

// remarks are what a report says in words.
type remarks struct {
	notes []string
	// doubts are reasons why the run cannot pass.
	doubts []string
}

func (r *remarks) note(format string, args ...any) { r.notes = withRemark(r.notes, format, args...) }

func (r *remarks) doubt(format string, args ...any) { r.doubts = withRemark(r.doubts, format, args...) }

func withRemark(list []string, format string, args ...any) []string {
	if len(list) >= maxRemarks {
		return list
	}
	return appendNew(list, strings.TrimSpace(fmt.Sprintf(format, args...)))
}

func (r *remarks) onTable(t *comparedTable, c Counts, repaired bool) {
	alias := t.Table.Alias
	switch {
	case t.seen == capture.AllRowsHidden:
		r.doubt("ACLs hide every row of %s from the user, so nothing was compared.", alias)
	case c.Rows == 0 && t.deletesSent == 0:
		r.doubt("The scan of %s found no row, so nothing was compared. Check the query, the window and the user's rights; --table leaves out a table that really is empty.", alias)
	case c.Rows > 0 && c.Dropped == c.Rows:
		r.doubt("The pipeline drops every row of %s, so nothing was compared.", alias)
	case c.Changing > c.Equal:
		r.doubt("More rows of %s changed during the run, and were not delivered, than were found equal.", alias)
	}
	if c.Unknown > 0 {
		r.doubt("%s of %s could not be compared: no stamp or mod count that fits was found. A dump needs stamps in UTC, "+
			"and a Kafka output can write the servicenow_ metadata as headers.", Plural(c.Unknown, "row"), alias)
	}
	if c.LeftBehind > 0 {
		r.note("%s of %s left behind: the row is gone, hidden, or outside the query or the window, and the pipeline was not to delete it. "+
			"--ghosts all counts those that are gone or outside the query as ghosts.", Plural(c.LeftBehind, "record"), alias)
	}
	if c.Archived > 0 {
		r.note("%s of %s moved to an archive table, and left in the topic. --ghosts all counts those as ghosts, which --repair deletes.",
			Plural(c.Archived, "row"), alias)
	}
	if denied := t.Archive().Unreadable; len(denied) > 0 && c.Ghost > 0 {
		r.note("The user cannot read %s, so an archived row of %s looks deleted.", english.WordSeries(denied, "or"), alias)
	}
	switch {
	case t.hidden > 0:
		r.note("ACLs hid %s of %s from the user. Hidden rows are never sent, and were not compared.", Plural(t.hidden, "row"), alias)
	case t.hidden < 0:
		r.note("The instance did not count the rows of %s, so ACLs may have hidden some.", alias)
	}
	if t.stampOnly > 0 {
		r.note("%s of %s had no mod count, so a second change within one second would not show.", Plural(t.stampOnly, "record"), alias)
	}
	if t.isView() {
		r.note("Rows of %s that share an id count as there when the newest of them is.", alias)
	}
	if !repaired && slices.ContainsFunc(t.differences, func(d difference) bool { return d.finding.isLoss() && t.isRecent(d.stamp) }) {
		r.note("Some differences in %s are recent, so a reader that is stopped or behind may still deliver them. "+
			"--until leaves out what changed after a stop or a dump, and --wait waits longer.", alias)
	}
}

func (r *remarks) onTopic(t *topic, lost bool) {
	if !t.isDump() && t.reader.absent {
		r.note("The topic %s does not exist.", t.name)
	}
	if !t.isDump() && t.reader.trimmed && lost {
		r.note("The start of %s has been removed. If retention did that, older rows count as missing; --since leaves them out.", t.name)
	}
	if t.unreadable > 0 {
		r.note("%s in %s named no row that could be read.", Plural(t.unreadable, "record"), t.name)
	}
}
