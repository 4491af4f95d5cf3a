package tableapi

import (
	"context"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	journalLimit = 500
	// noteRunGap is more than the error in our idea of the instance's clock, plus the second that its stamps round away.
	noteRunGap = 5 * time.Second
)

// journal tells whether a work note or a comment has been written, since a repeat would add it again.
type journal struct {
	client *servicenow.Client
	runs   *lru.Cache[string, noteRun] // by noteKey
}

// notes are the journal fields of one write.
type notes struct {
	fields []field
	// recordNames holds the record's id, if that is known, and then its business key, if it has one.
	recordNames []string
	sent        time.Time
}

// noteRun counts identical notes that were written to a record in quick succession. Their stamps cannot tell them
// from a further one, so only their number can.
type noteRun struct {
	since, last time.Time
	count       int
}

func noteKey(record string, f field) string {
	return digest(strings.ToLower(record), f.name, squeeze(f.value))
}

// runBefore returns the run that one of the notes continues, or starts.
func (j *journal) runBefore(n notes, f field) noteRun {
	for _, record := range n.recordNames {
		if run, ok := j.runs.Get(noteKey(record, f)); ok && n.sent.Sub(run.last) < noteRunGap {
			return run
		}
	}
	return noteRun{since: n.sent}
}

// remember counts notes that have been written, or may have been.
func (j *journal) remember(n notes) {
	for _, f := range n.fields {
		if run := j.runBefore(n, f); n.recordNames != nil {
			j.runs.Add(noteKey(n.recordNames[0], f), noteRun{run.since, time.Now(), run.count + 1})
		}
	}
}

// shows reports whether the record's journal has one of the notes more often than is remembered.
func (j *journal) shows(ctx context.Context, t *destination, id string, n notes) (shown, readable bool, err error) {
	page, err := j.read(ctx, id)
	if apply.NotOffered(err) {
		// A revoked role denies the journal too, and is only an outage.
		if err := t.probe(ctx); err != nil {
			return false, false, err
		}
		if page, err = j.read(ctx, id); apply.NotOffered(err) {
			t.warnings.once("journal", "A note on %s may be repeated when an answer is lost; grant the user read access to "+
				"sys_journal_field to prevent that", t.name)
			return false, false, nil
		}
	}
	if err != nil {
		return false, false, err
	}
	return slices.ContainsFunc(n.fields, func(f field) bool {
		run := j.runBefore(n, f)
		since, text, count := stampAt(j.client, run.since), squeeze(f.value), 0
		for _, entry := range page.Rows {
			if keys := entry.Keys; strings.EqualFold(keys[0], id) && keys[1] == f.name && keys[2] >= since && squeeze(keys[3]) == text {
				count++
			}
		}
		return count > run.count
	}), true, nil
}

// read leaves time and text out of the query: a range needs further rights, and a note is no safe literal.
func (j *journal) read(ctx context.Context, id string) (servicenow.Page, error) {
	if err := servicenow.CheckValue(id); err != nil {
		return servicenow.Page{}, nil
	}
	keys := []string{"element_id", "element", "sys_created_on", "value"}
	return j.client.ListOnce(ctx, servicenow.ListRequest{
		Table: "sys_journal_field", Query: "element_id=" + id + "^ORDERBYDESCsys_created_on", Fields: keys, Keys: keys, Limit: journalLimit,
	})
}

// stampAt is a stamp no later than the instance's at that time of ours.
func stampAt(client *servicenow.Client, local time.Time) string {
	return servicenow.StampOf(client.Now().Add(-time.Since(local))).String()
}
