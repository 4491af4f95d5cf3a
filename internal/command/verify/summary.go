package verify

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/capture"
)

// maxPrinted bounds each list of ids in the summary.
const maxPrinted = 10

func number(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string { return number(n) + " " + english.PluralWord(n, noun, "") }

func (r *report) remarkOnTable(t *table, c counts) {
	alias := t.Table.Alias
	switch {
	case t.seen == capture.AllRowsHidden:
		remark(&r.Doubts, "ACLs hide every row of %s from the user, so nothing was compared.", alias)
	case c.Rows == 0 && t.deletesSent == 0:
		remark(&r.Doubts, "The scan of %s found no row, so nothing was compared. Check the query, the window and the user's rights; --table leaves out a table that really is empty.", alias)
	case c.Rows > 0 && c.Dropped == c.Rows:
		remark(&r.Doubts, "The pipeline drops every row of %s, so nothing was compared.", alias)
	case c.Changing > c.Equal:
		remark(&r.Doubts, "More rows of %s changed during the run, and were not delivered, than were found equal.", alias)
	}
	if c.Unknown > 0 {
		remark(&r.Doubts, "%s of %s could not be compared: no stamp or mod count that fits was found. A dump needs stamps in UTC, "+
			"and a Kafka output can write the servicenow_ metadata as headers.", plural(c.Unknown, "row"), alias)
	}
	if c.LeftBehind > 0 {
		remark(&r.Notes, "%s of %s left behind: the row is gone, hidden, or outside the query or the window, and the pipeline was not to delete it. "+
			"--ghosts all counts those that are gone or outside the query as ghosts.", plural(c.LeftBehind, "record"), alias)
	}
	if t.stampOnly > 0 {
		remark(&r.Notes, "%s of %s had no mod count, so a second change within one second would not show.", plural(t.stampOnly, "record"), alias)
	}
	if t.isView() {
		remark(&r.Notes, "Rows of %s that share an id count as there when the newest of them is.", alias)
	}
	if r.Repair == nil && slices.ContainsFunc(t.differences, func(d difference) bool { return d.finding.isLoss() && t.isRecent(d) }) {
		remark(&r.Notes, "Some differences in %s are recent, so a reader that is stopped or behind may still deliver them. "+
			"--until leaves out what changed after a stop or a dump, and --wait waits longer.", alias)
	}
}

func (r *report) remarkOnTopic(t *topic, lost bool) {
	if t.absent {
		remark(&r.Notes, "The topic %s does not exist.", t.name)
	}
	if t.trimmed && lost {
		remark(&r.Notes, "The start of %s has been removed. If retention did that, older rows count as missing; --since leaves them out.", t.name)
	}
	if t.unreadable > 0 {
		remark(&r.Notes, "%s in %s named no row that could be read.", plural(t.unreadable, "record"), t.name)
	}
}

func (r *report) printTables(out io.Writer) {
	for _, t := range r.Tables {
		c := t.Counts
		line := fmt.Sprintf("%s against %s: %s, %s equal, %s missing, %s stale, %s", t.Alias, english.WordSeries(t.Topics, "and"),
			plural(c.Rows, "row"), number(c.Equal), number(c.Missing), number(c.Stale), plural(c.Ghost, "ghost"))
		if len(t.Topics) == 0 {
			line = strings.Replace(line, " against :", ":", 1)
		}
		for i, n := range []int{c.Unknown, c.Changing, c.Dropped} {
			if n > 0 {
				line += ", " + number(n) + " " + []string{"unknown", "changed during the run", "dropped by the pipeline"}[i]
			}
		}
		_, _ = fmt.Fprintln(out, line)
		totals := []int{c.Missing, c.Stale, c.Ghost, c.Unknown}
		for i, ids := range [][]string{t.Missing, t.Stale, t.Ghost, t.Unknown} {
			kind := []string{"missing", "stale", "ghost", "unknown"}[i]
			for _, id := range ids[:min(len(ids), maxPrinted)] {
				_, _ = fmt.Fprintf(out, "  %-8s%s\n", kind, strings.Trim(fmt.Sprintf("%q", id), `"`))
			}
			if totals[i] > maxPrinted {
				_, _ = fmt.Fprintf(out, "  %-8sand %s more; --evidence FILE lists them\n", kind, number(totals[i]-maxPrinted))
			}
		}
	}
}

func (r *report) printFindings(out io.Writer) {
	r.printTables(out)
	for _, note := range r.Notes {
		_, _ = fmt.Fprintln(out, "Note:", note)
	}
	for _, doubt := range r.Doubts {
		_, _ = fmt.Fprintln(out, "Could not tell:", doubt)
	}
}

func (r *report) print(out io.Writer) {
	if r.Repair != nil {
		_, _ = fmt.Fprintf(out, "Repair sent %s and %s.\n", plural(r.Repair.RowsSent, "row"), plural(r.Repair.DeletesSent, "delete"))
	}
	r.printFindings(out)
	switch {
	case r.Verdict == verdictEqual:
		_, _ = fmt.Fprintln(out, "Result: equal.")
	case r.Verdict == verdictUnknown:
		_, _ = fmt.Fprintln(out, "Result: could not tell.")
	case r.Repair != nil:
		_, _ = fmt.Fprintln(out, "Result: loss, even after the repair. Look for these rows in the output's fallback.")
	default:
		_, _ = fmt.Fprintln(out, "Result: loss. To mend it, stop the reader and run this again with --repair.")
	}
}
