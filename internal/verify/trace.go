package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// State says where a row is.
type State string

// The states. A row that is outside the filter or deleted may still be in a topic, and is then a loss if it is a ghost.
const (
	InTopic         State = "in_topic"
	OutsideFilter   State = "outside_filter"
	HiddenByACL     State = "hidden_by_acl"
	BeforeStartFrom State = "before_start_from"
	Deleted         State = "deleted"
	Archived        State = "archived"
	Dropped         State = "dropped_by_processor"
	NotYetRead      State = "not_yet_read"
	Missing         State = "missing"
	Stale           State = "stale"
	Unknown         State = "unknown"
	NotFound        State = "not_found"
)

// TraceReport says where some rows are. Its verdict is the worst of theirs.
type TraceReport struct {
	Format  int         `json:"format"`
	Verdict string      `json:"verdict"`
	Rows    []RowReport `json:"rows"`
	Doubts  []string    `json:"doubts"`
	Notes   []string    `json:"notes"`
}

// RowReport is about one row in one of the pipeline's tables. ID and the table are empty where they could not be learnt.
type RowReport struct {
	Asked   string `json:"asked"`
	ID      string `json:"id,omitempty"`
	Table   string `json:"table,omitempty"`
	Alias   string `json:"alias,omitempty"`
	State   State  `json:"state"`
	Verdict string `json:"verdict"`
	// Explanation words the state, and any remedy.
	Explanation string `json:"explanation"`
	// Instance is the row's version there, if the user can read it.
	Instance *VersionReport `json:"instance,omitempty"`
	Records  []RecordReport `json:"records"`
}

// VersionReport has those parts of a version that are known.
type VersionReport struct {
	Stamp    *servicenow.Stamp `json:"stamp,omitempty"`
	ModCount *int32            `json:"mod_count,omitempty"`
}

// RecordReport is a row's last record in one topic.
type RecordReport struct {
	Topic string `json:"topic"`
	// Partition is nil for a dump.
	Partition *int32 `json:"partition,omitempty"`
	Deleted   bool   `json:"deleted"`
	VersionReport
}

// Trace says where the rows with these ids or numbers are, and why. It scans no table, and waits for a reader only if
// Options.Wait says so. Like Run, it always returns a report.
func Trace(ctx context.Context, file *pipeline.File, options Options, asked []string) (*TraceReport, error) {
	if options.Wait == nil {
		options.Wait = new(time.Duration(0))
	}
	v := newVerifier(file, &options)
	defer v.close()
	rows, err := v.trace(ctx, asked)
	err = orInterrupted(ctx, err)
	report := &TraceReport{Format: evidenceFormat, Verdict: VerdictEqual, Rows: append([]RowReport{}, rows...)}
	if err != nil {
		v.remarks.doubts = append(v.remarks.doubts, err.Error())
	}
	report.Doubts, report.Notes = append([]string{}, v.remarks.doubts...), append([]string{}, v.remarks.notes...)
	switch {
	case slices.ContainsFunc(rows, func(r RowReport) bool { return r.Verdict == VerdictLoss }):
		report.Verdict = VerdictLoss
	case slices.ContainsFunc(rows, func(r RowReport) bool { return r.Verdict == VerdictUnknown }), len(report.Doubts) > 0:
		report.Verdict = VerdictUnknown
	}
	return report, err
}

func (v *verifier) trace(ctx context.Context, asked []string) (rows []RowReport, err error) {
	search := &rowSearch{topics: v.topics}
	for _, text := range asked {
		if text = strings.TrimSpace(text); text == "" || !canQuery(text) {
			return nil, UsageError{fmt.Errorf("--id %.60q is not a sys_id or a number, such as INC0010001", text)}
		}
		search.sought = append(search.sought, &sought{text: text})
	}
	if err := v.open(); err != nil {
		return nil, err
	}
	if err := search.askTables(ctx, selected(v.tables)); err != nil {
		return nil, err
	}
	if err := v.prepare(ctx); err != nil {
		return nil, err
	}
	tracer := newTracer(v)
	for _, s := range search.sought {
		if err := search.askWhatIsLeft(ctx, s, selected(v.tables)); err != nil {
			return nil, err
		}
		if len(s.leads) == 0 {
			rows = append(rows, notFound(s.text))
		}
		for _, lead := range s.leads {
			row, err := tracer.follow(ctx, lead)
			if err != nil {
				return nil, fmt.Errorf("table %s: %w", lead.table.Table.Alias, err)
			}
			row.Asked = s.text
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func notFound(asked string) RowReport {
	return RowReport{
		Asked: asked, State: NotFound, Verdict: VerdictUnknown, Records: []RecordReport{},
		Explanation: "not found in the tables, their topics, their archives or the delete audit. Check its spelling and its table; " +
			"a row that a query business rule or a domain hides, or that was deleted without audit, looks the same",
	}
}

func (v version) report() (r VersionReport) {
	if v.stamp != noStamp {
		r.Stamp = &v.stamp
	}
	if v.mod != noMod {
		r.ModCount = &v.mod
	}
	return r
}
