package snapshot

import (
	"cmp"
	"context"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxRanges bounds the checkpoint of a snapshot.
const maxRanges = 256

// selection turns a checkpoint.Selection into reads. A row's id stays put, and a new stamp hands it to the tail, so no
// row moves from one range to another.
type selection struct {
	checkpoint.Selection
	table scan.Table
	query servicenow.Filter
	// future is a stamp that the tail will not reach in any useful time. A backfill copies the rows after it too.
	future     servicenow.Stamp
	isBackfill bool
}

// plan lays out the first ranges. A table followed by its creation time is read a day at a time,
// because a rotated one visits every shard for a query by id.
func (s selection) plan(ctx context.Context, src *scan.Source) (parts []*part) {
	rest := &part{}
	if s.table.NeedsNoStamp || !s.table.IsInsertOnly() {
		return []*part{rest}
	}
	cut := cmp.Or(s.Cut, src.Now()+1)
	rest.Range = checkpoint.Range{ByTime: true, After: checkpoint.Position{Stamp: s.From}, Until: checkpoint.Position{Stamp: cut}}
	if first := src.Peek(ctx, s.readOf(rest.Range), 0, false); len(first.Records) > 0 {
		const day = servicenow.Day
		oldest := first.Records[0].Stamp
		step := day * (1 + (cut-oldest)/day/maxRanges)
		for edge := oldest - oldest%day + step; edge < cut; edge += step {
			parts = append(parts, rest.splitAt(checkpoint.Position{Stamp: edge}))
		}
	}
	parts = append(parts, rest)
	if s.From == servicenow.Beginning {
		parts = append(parts, &part{Range: checkpoint.Range{Unstamped: true}})
	}
	return parts
}

// readOf returns the read of the selection's rows in one range.
func (s selection) readOf(r checkpoint.Range) scan.Read {
	read := scan.Read{Span: scan.Span{ByTime: r.ByTime, After: r.After, Until: r.Until}, Filtered: true, Also: s.query, Whole: true, Long: true}
	switch {
	case r.ByTime || (s.table.NeedsNoStamp && s.isBackfill):
	case r.Unstamped:
		read.Terms = []string{s.table.CursorField + "ISEMPTY"}
		read.Admits = func(row *servicenow.Record) bool { return !row.Stamped }
	default:
		read.Terms, read.Admits = s.stampTerms(), s.admits
	}
	return read
}

func (s selection) stampTerms() (terms []string) {
	field := s.table.CursorField
	if s.From != servicenow.Beginning {
		terms = append(terms, field+">="+s.From.String())
	}
	if s.Cut == 0 {
		return terms
	}
	beforeCut := field + "<" + s.Cut.String()
	if s.isBackfill {
		beforeCut += "^OR" + field + ">" + s.future.String()
	}
	if s.From == servicenow.Beginning {
		beforeCut += "^OR" + field + "ISEMPTY"
	}
	return append(terms, beforeCut)
}

func (s selection) admits(row *servicenow.Record) bool {
	if !row.Stamped {
		return s.From == servicenow.Beginning
	}
	return row.Stamp >= s.From && (s.Cut == 0 || row.Stamp < s.Cut || (s.isBackfill && row.Stamp > s.future))
}
