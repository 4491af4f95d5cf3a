package verify

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"golang.org/x/term"

	"github.com/snconnect/snconnect/internal/verify"
)

// maxPrinted bounds each list of ids in the summary.
const maxPrinted = 10

func number(n int) string { return humanize.Comma(int64(n)) }

// printable keeps an id's control characters from reaching the terminal.
func printable(id string) string { return strings.Trim(fmt.Sprintf("%q", id), `"`) }

func printTables(out io.Writer, r *verify.Report) {
	for _, t := range r.Tables {
		c := t.Counts
		line := fmt.Sprintf("%s against %s: %s, %s equal, %s missing, %s stale, %s", t.Alias, english.WordSeries(t.Topics, "and"),
			verify.Plural(c.Rows, "row"), number(c.Equal), number(c.Missing), number(c.Stale), verify.Plural(c.Ghost, "ghost"))
		if len(t.Topics) == 0 {
			line = strings.Replace(line, " against :", ":", 1)
		}
		kinds := []string{"unknown", "changed during the run", "dropped by the pipeline", "archived", "hidden by ACLs"}
		for i, n := range []int{c.Unknown, c.Changing, c.Dropped, c.Archived, c.Hidden} {
			if n > 0 {
				line += ", " + number(n) + " " + kinds[i]
			}
		}
		_, _ = fmt.Fprintln(out, line)
		totals := []int{c.Missing, c.Stale, c.Ghost, c.Unknown, c.Archived}
		for i, ids := range [][]string{t.Missing, t.Stale, t.Ghost, t.Unknown, t.Archived} {
			kind := []string{"missing", "stale", "ghost", "unknown", "archived"}[i]
			for _, id := range ids[:min(len(ids), maxPrinted)] {
				_, _ = fmt.Fprintf(out, "  %-7s %s\n", kind, printable(id))
			}
			if totals[i] > maxPrinted {
				_, _ = fmt.Fprintf(out, "  %-7s and %s more; --evidence FILE lists them\n", kind, number(totals[i]-maxPrinted))
			}
		}
	}
}

func printFindings(out io.Writer, r *verify.Report) {
	printTables(out, r)
	printRemarks(out, r.Notes, r.Doubts)
}

func printRemarks(out io.Writer, notes, doubts []string) {
	for _, note := range notes {
		_, _ = fmt.Fprintln(out, "Note:", note)
	}
	for _, doubt := range doubts {
		_, _ = fmt.Fprintln(out, "Could not tell:", doubt)
	}
}

func printReport(out io.Writer, r *verify.Report) {
	if r.Repair != nil {
		_, _ = fmt.Fprintf(out, "Repair sent %s and %s.\n",
			verify.Plural(r.Repair.RowsSent, "row"), verify.Plural(r.Repair.DeletesSent, "delete"))
	}
	printFindings(out, r)
	switch {
	case r.Verdict == verify.VerdictEqual:
		_, _ = fmt.Fprintln(out, "Result: equal.")
	case r.Verdict == verify.VerdictUnknown:
		_, _ = fmt.Fprintln(out, "Result: could not tell.")
	case len(r.Unrepaired) > 0:
		_, _ = fmt.Fprintf(out, "Result: loss. The notes say why %s could not be repaired.\n", english.WordSeries(r.Unrepaired, "and"))
	case r.Repair != nil:
		_, _ = fmt.Fprintln(out, "Result: loss, even after the repair. Look for these rows in the output's fallback.")
	default:
		_, _ = fmt.Fprintln(out, "Result: loss. To mend it, run this again with --repair.")
	}
}

// confirmRepair shows the plan, and asks only on a terminal.
func confirmRepair(out, prompt io.Writer, yes bool) func(*verify.Report, []verify.PlannedRepair) bool {
	return func(found *verify.Report, plan []verify.PlannedRepair) bool {
		printFindings(out, found)
		for _, p := range plan {
			through := "the pipeline's processors and output"
			if p.ByReader {
				through = "the running reader"
			}
			_, _ = fmt.Fprintf(out, "Repair will send %s of %s again and %s, through %s.\n",
				verify.Plural(p.Rows, "row"), p.Alias, verify.Plural(p.Deletes, "delete"), through)
		}
		if yes || !term.IsTerminal(int(os.Stdin.Fd())) {
			return true
		}
		_, _ = fmt.Fprint(prompt, "Go ahead? [y/N] ")
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	}
}
