package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	journalLimit = 500
	// noteRunGap is more than the error in our idea of the instance's clock, plus the second that its stamps round away.
	noteRunGap = 5 * time.Second
)

// noteRun counts identical notes that were written to a record in quick succession. Their stamps cannot tell them
// from a further one, so only their number can.
type noteRun struct {
	since, last time.Time
	count       int
}

func noteKey(record string, f field) string {
	return digest(strings.ToLower(record), f.name, squeeze(f.value))
}

// runBefore returns the run that a note sent at the given time continues, or starts.
func (j *job) runBefore(f field, sent time.Time) noteRun {
	for _, record := range j.recordNames() {
		if run, ok := j.w.notes.get(noteKey(record, f)); ok && sent.Sub(run.last) < noteRunGap {
			return run
		}
	}
	return noteRun{since: sent}
}

// recordNames returns the record's id, if that is known, and then its business key.
func (j *job) recordNames() (names []string) {
	if j.result.SysID != "" {
		names = append(names, j.result.SysID)
	}
	if j.correlation != "" {
		names = append(names, j.correlationKey())
	}
	return names
}

func (j *job) rememberNotes(sent time.Time) {
	names := j.recordNames()
	for _, f := range j.fields {
		if f.journal && names != nil {
			run := j.runBefore(f, sent)
			j.w.notes.put(noteKey(names[0], f), noteRun{run.since, time.Now(), run.count + 1})
		}
	}
}

// stampAt is a stamp no later than the instance's at that time of ours.
func (j *job) stampAt(local time.Time) string {
	return servicenow.StampOf(j.w.client.Now().Add(-time.Since(local))).String()
}

// journalShowsWrite reports whether a doubtful update left its note. A write is one transaction, so that proves it all.
func (j *job) journalShowsWrite(ctx context.Context, d *doubt) (bool, error) {
	notes := slices.DeleteFunc(slices.Clone(j.fields), func(f field) bool { return !f.journal })
	if len(notes) == 0 {
		return false, nil
	}
	for {
		asked := time.Now()
		page, err := j.readJournal(ctx)
		if isAbsent(err) {
			// A revoked role denies the journal too, and is only an outage.
			if err := j.table.probe(ctx); err != nil {
				return false, err
			}
			if page, err = j.readJournal(ctx); isAbsent(err) {
				j.table.warnOnce("journal", "A note on %s may be repeated when an answer is lost; grant the user read access to "+
					"sys_journal_field to prevent that", j.table.name)
				return false, nil
			}
		}
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(notes, func(f field) bool { return j.isAmong(page.Rows, f, d.since) }) {
			return true, nil
		}
		if !d.lost || asked.Sub(d.at) >= j.w.conf.SettleTime {
			return false, nil
		}
		if err := j.settle(ctx, d.at); err != nil {
			return false, err
		}
	}
}

// readJournal leaves time and text out of the query: a range needs further rights, and a note is no safe literal.
func (j *job) readJournal(ctx context.Context) (servicenow.Page, error) {
	if err := servicenow.CheckValue(j.target); err != nil {
		return servicenow.Page{}, nil
	}
	keys := []string{"element_id", "element", "sys_created_on", "value"}
	return j.w.client.ListOnce(ctx, servicenow.ListRequest{
		Table: "sys_journal_field", Query: "element_id=" + j.target + "^ORDERBYDESCsys_created_on", Fields: keys, Keys: keys, Limit: journalLimit,
	})
}

func (j *job) isAmong(entries []servicenow.Row, note field, sent time.Time) bool {
	run := j.runBefore(note, sent)
	since, text := j.stampAt(run.since), squeeze(note.value)
	count := 0
	for _, entry := range entries {
		if strings.EqualFold(entry.Keys[0], j.target) && entry.Keys[1] == note.name && entry.Keys[2] >= since && squeeze(entry.Keys[3]) == text {
			count++
		}
	}
	return count > run.count
}
