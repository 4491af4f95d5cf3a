package tableapi

import (
	"context"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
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
	return apply.Digest(strings.ToLower(record), f.name, flat.Squeeze(f.value))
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

// shows reports whether the record has one of the notes more often than is remembered.
func (j *journal) shows(ctx context.Context, t *destination, id string, n notes) (bool, error) {
	entries, hidden, err := readEntries(ctx, t, id)
	if err != nil {
		return false, err
	}
	if hidden {
		t.warnings.Once("journal", "The user may not read sys_journal_field, so when an answer is lost a note on %s is looked for in "+
			"the record's displayed history, and may be repeated if that is hidden too; grant the role audit_viewer", t.name)
	}
	// Some ACLs make the table look empty, count and all.
	var displayed history
	if hidden || len(entries) == 0 {
		if displayed, err = readHistory(ctx, t, id, n.fields); err != nil {
			return false, err
		}
	}
	return slices.ContainsFunc(n.fields, func(f field) bool {
		run := j.runBefore(n, f)
		since, text, count := j.client.StampAt(run.since).String(), flat.Squeeze(f.value), 0
		for _, entry := range entries {
			if keys := entry.Keys; keys[1] == f.name && keys[2] >= since && flat.Squeeze(keys[3]) == text {
				count++
			}
		}
		return max(count, displayed.count(f, since)) > run.count
	}), nil
}

// readEntries returns a record's latest entries, and whether ACLs keep any from the user. It leaves time and text out of
// the query: a range needs further rights, and a note is no safe literal.
func readEntries(ctx context.Context, t *destination, id string) (entries []servicenow.Row, hidden bool, err error) {
	if err := servicenow.CheckValue(id); err != nil {
		return nil, false, nil
	}
	read := func() (servicenow.Page, error) {
		req := servicenow.ListRequest{Query: "element_id=" + id + "^ORDERBYDESCsys_created_on", Limit: journalLimit, Count: true}
		return t.other("sys_journal_field").list(ctx, req, "element_id", "element", "sys_created_on", "value")
	}
	page, err := read()
	if apply.NotOffered(err) {
		// A revoked role denies the journal too, and is only an outage.
		if err := t.probe(ctx); err != nil {
			return nil, false, err
		}
		if page, err = read(); apply.NotOffered(err) {
			return nil, true, nil
		}
	}
	entries = slices.DeleteFunc(page.Rows, func(row servicenow.Row) bool { return !strings.EqualFold(row.Keys[0], id) || !row.Has(3) })
	return entries, len(entries) < min(page.Count, journalLimit), err
}
