package snapshot

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxTimeRanges bounds the checkpoint of a snapshot by time.
const maxTimeRanges = 256

// selection says which rows a snapshot copies: those stamped from from up to cut, or all of a table that needs no stamp.
// Their ids and stamps stay put or leave for the tail, so no row moves from one range to another.
type selection struct {
	table     scan.Table
	from, cut servicenow.Stamp
	// future is a stamp that the tail will not reach in any useful time, so rows after it are copied too.
	future servicenow.Stamp
}

// plan lays out the first ranges, and counts the rows if it can. A table followed by its creation time is read a day at
// a time, because a rotated one visits every shard for a query by id.
func (s selection) plan(ctx context.Context, src *scan.Source) (parts []*part, total int) {
	rest := &part{left: unknownLeft}
	if !s.table.NeedsNoStamp && s.table.IsInsertOnly() {
		rest.Range = checkpoint.Range{ByTime: true, After: checkpoint.Position{Stamp: s.from}, Until: checkpoint.Position{Stamp: s.cut}}
	}
	first := src.Peek(ctx, s.readOf(rest.Range), 0, true)
	if rest.ByTime && len(first.Records) > 0 {
		const day = servicenow.Day
		oldest := first.Records[0].Stamp
		step := day * (1 + (s.cut-oldest)/day/maxTimeRanges)
		for edge := oldest - oldest%day + step; edge < s.cut; edge += step {
			parts = append(parts, rest.splitAt(checkpoint.Position{Stamp: edge}, unknownLeft))
		}
	} else {
		rest.left = first.Count
	}
	parts = append(parts, rest)
	if rest.ByTime && s.from == servicenow.Beginning {
		parts = append(parts, &part{Range: checkpoint.Range{Unstamped: true}})
	}
	return parts, max(0, first.Count)
}

// readOf returns the read of the selection's rows in one range.
func (s selection) readOf(r checkpoint.Range) scan.Read {
	read := scan.Read{Span: scan.Span{ByTime: r.ByTime, After: r.After, Until: r.Until}, Filtered: true, Whole: true, Long: true}
	field := s.table.CursorField
	inRange := func(row *servicenow.Record) bool {
		return row.Stamped && row.Stamp >= s.from && (row.Stamp < s.cut || row.Stamp > s.future)
	}
	beforeCut := field + "<" + s.cut.String() + "^OR" + field + ">" + s.future.String()
	switch {
	case r.ByTime || s.table.NeedsNoStamp:
	case r.Unstamped:
		read.Terms = []string{field + "ISEMPTY"}
		read.Admits = func(row *servicenow.Record) bool { return !row.Stamped }
	case s.from == servicenow.Beginning:
		read.Terms = []string{beforeCut + "^OR" + field + "ISEMPTY"}
		read.Admits = func(row *servicenow.Record) bool { return !row.Stamped || inRange(row) }
	default:
		read.Terms = []string{field + ">=" + s.from.String(), beforeCut}
		read.Admits = inRange
	}
	return read
}
