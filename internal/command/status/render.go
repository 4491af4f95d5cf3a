package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/status"
)

// namesShown bounds the tables that are named for one problem. The list below has them all.
const namesShown = 5

// render words a report, trouble first. The tables come last, since there may be hundreds.
func render(report status.Report) string {
	tables := slices.SortedStableFunc(slices.Values(report.Tables), func(a, b status.Table) int { return urgency(b) - urgency(a) })
	report.Replications = byUrgency(report.Replications)
	sections := []string{
		heading(report), trouble(report, tables), warnings(tables, report.Replications), outputRows(report.Outputs), instanceRows(report),
		replicationRows(report), tableRows(tables),
	}
	return strings.Join(slices.DeleteFunc(sections, func(s string) bool { return s == "" }), "\n")
}

func urgency(table status.Table) int {
	switch {
	case table.Phase == string(health.Parked):
		return 4
	case len(table.Problems) > 0:
		return 3
	case table.Phase == string(health.Paused):
		return 2
	case len(table.Snapshots) > 0:
		return 1
	}
	return 0
}

func heading(report status.Report) string {
	var lines []string
	switch {
	case report.Process != "":
		lines = []string{fmt.Sprintf("Running as %s, version %s. The console is at %s", report.Process, report.Version, report.Console)}
	case report.Running:
		lines = []string{"Running elsewhere. This is what the tables' owners have stored in the cache."}
	case len(report.Tables) > 0:
		lines = []string{"No process is running, as far as can be seen from here. These are the checkpoints."}
	default:
		lines = []string{"No process is running, as far as can be seen from here."}
	}
	for _, note := range report.Notes {
		lines = append(lines, "Note: "+note)
	}
	return paragraph(lines, "")
}

// trouble gives tables or replications that share a problem, as in an outage, one entry.
func trouble(report status.Report, tables []status.Table) string {
	type kind struct{ part, message string }
	var kinds []kind
	names, since := map[kind][]string{}, map[kind]time.Time{}
	note := func(name string, k kind, began time.Time) {
		if names[k] == nil {
			kinds, since[k] = append(kinds, k), began
		}
		names[k] = append(names[k], name)
		if began.Before(since[k]) {
			since[k] = began
		}
	}
	for _, r := range report.Replications {
		if r.Error != "" {
			note(replicationName(r), kind{r.ErrorSide, r.Error}, r.ErrorSince)
		}
	}
	for _, table := range tables {
		for _, problem := range table.Problems {
			note(tableName(table), kind{problem.Part, problem.Message}, problem.Since)
		}
	}
	var text strings.Builder
	add := func(subject string, since time.Time, message string) {
		if !since.IsZero() {
			subject += fmt.Sprintf(", since %s UTC (%s)", since.UTC().Format(time.DateTime), span(report.Now.Sub(since).Seconds()))
		}
		text.WriteString(paragraph([]string{"! " + subject + ":"}, "") + paragraph([]string{message}, "    "))
	}
	for _, failure := range report.Failures {
		subject := cmp.Or(failure.Stream, "The pipeline") + " has stopped until its config is saved or sent again"
		if failure.Resource {
			subject = "The resource " + failure.Component + " has failed, and what uses it waits; mend it and restart"
		}
		if failure.Component == status.ReplicationFile || failure.Component == status.Certificates || failure.Component == status.LocalClusters {
			subject = "The process cannot use " + failure.Component + ", and its replications go on as they were"
		}
		add(subject, failure.Since, failure.Message)
	}
	for _, k := range kinds {
		add(someOf(names[k])+" ("+k.part+")", since[k], k.message)
	}
	for _, out := range report.Outputs {
		for _, hold := range out.Held {
			subject := qualified(out.Stream, out.Label)
			if hold.Messages > 0 {
				subject += " holds " + english.Plural(hold.Messages, "message", "")
			}
			if hold.Table != "" {
				subject += " for " + hold.Table
			}
			add(subject, hold.Since, hold.Message)
		}
	}
	return text.String()
}

// warnings gives those that share one a line.
func warnings(tables []status.Table, replications []status.Replication) string {
	names := map[string][]string{}
	for _, r := range replications {
		for _, warning := range r.Warnings {
			names[warning] = append(names[warning], replicationName(r))
		}
	}
	for _, table := range tables {
		for _, warning := range table.Warnings {
			names[warning] = append(names[warning], tableName(table))
		}
	}
	var lines []string
	for _, warning := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, "Warning for "+someOf(names[warning])+": "+warning)
	}
	return paragraph(lines, "")
}

func someOf(names []string) string {
	if more := len(names) - namesShown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namesShown], ", "), more)
	}
	return strings.Join(names, ", ")
}

func tableRows(tables []status.Table) string {
	rows := [][]string{{"TABLE", "PHASE", "LAG", "ROWS/S", "POSITION (UTC)", "OWNER", "SNAPSHOTS"}}
	for _, table := range tables {
		phase, lag, rate, position := strings.ReplaceAll(table.Phase, "_", " "), "", "", ""
		if table.Stale {
			phase += " (stale)"
		}
		if !table.Position.IsZero() {
			lag, position = span(table.LagSeconds), table.Position.UTC().Format(time.DateTime)
		}
		if table.PollSeconds > 0 && !table.Stale { // Only a process reports either.
			rate = humanize.CommafWithDigits(table.RowsPerSecond, 1)
		}
		var snapshots []string
		for _, snapshot := range table.Snapshots {
			snapshots = append(snapshots, progress(snapshot))
		}
		rows = append(rows, []string{tableName(table), phase, lag, rate, position, table.Owner, strings.Join(snapshots, "; ")})
	}
	return columns(rows)
}

func progress(s status.Snapshot) string {
	text := fmt.Sprintf("%s %s %d%%, %s", s.Kind, s.ID, int(100*s.Share), comma(s.Rows))
	if s.Total > 0 {
		text += " of about " + comma(s.Total)
	}
	text += " rows"
	if s.SecondsLeft > 0 {
		text += ", " + span(s.SecondsLeft) + " left"
	}
	return text
}

func outputRows(outputs []status.Output) string {
	rows := [][]string{{"OUTPUT", "IN FLIGHT", "HELD", "WRITES"}}
	for _, out := range outputs {
		held := 0
		for _, hold := range out.Held {
			held += hold.Messages
		}
		var writes []string
		for _, outcome := range slices.Sorted(maps.Keys(out.Writes)) {
			writes = append(writes, humanize.Comma(out.Writes[outcome])+" "+outcome)
		}
		rows = append(rows, []string{qualified(out.Stream, out.Label), comma(out.InFlight), comma(held), strings.Join(writes, ", ")})
	}
	return columns(rows)
}

func instanceRows(report status.Report) string {
	rows := [][]string{{"INSTANCE", "USER", "REQUESTS IN THE LAST HOUR", "THROTTLED"}}
	for _, instance := range report.Instances {
		requests, throttled := comma(instance.RequestsLastHour), comma(instance.ThrottledLastHour)
		if instance.Budget > 0 {
			requests += ", of a budget of " + comma(instance.Budget)
		}
		if instance.WaitingForBudget > 0 {
			requests += fmt.Sprintf(" (%d more wait for it)", instance.WaitingForBudget)
		}
		if instance.Limit > 0 {
			requests += ", limit " + comma(instance.Limit)
		}
		if left := instance.ThrottledUntil.Sub(report.Now); left > 0 {
			throttled += "; the instance asks for a pause of " + span(left.Seconds()) + " more"
		}
		rows = append(rows, []string{instance.Host, instance.User, requests, throttled})
	}
	return columns(rows)
}

func tableName(table status.Table) string { return qualified(table.Stream, table.Input, table.Alias) }

func qualified(names ...string) string {
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" }), "/")
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// span gives the two largest units.
func span(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(max(0, seconds) + 0.5); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	}
}

// paragraph and columns are the only ways into the output, so that every text is made printable.
func paragraph(lines []string, indent string) (text string) {
	for _, line := range lines {
		text += indent + printable(line) + "\n"
	}
	return text
}

// columns returns nothing for a heading alone.
func columns(rows [][]string) string {
	if len(rows) == 1 {
		return ""
	}
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(printable(cell), "-")
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	_ = aligned.Flush() // A Builder does not fail.
	return text.String()
}
