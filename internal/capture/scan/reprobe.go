package scan

import (
	"context"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// Sample is what a later run needs to repeat the probe in one request, or nil.
func (p Probed) Sample() *checkpoint.Sample {
	switch {
	case p.Proof == StampsProven:
		return &checkpoint.Sample{ID: p.Row.ID, Stamp: p.Row.Stamp}
	case p.Proof == NothingToRead && p.HiddenPages == 0:
		return &checkpoint.Sample{}
	}
	return nil
}

// ProbeFrom is Probe, given what an earlier run's found, which may be nil. That is only a hint: any answer but the expected
// one leads to a whole probe.
func (p *Prober) ProbeFrom(ctx context.Context, known *checkpoint.Sample) (Probed, error) {
	switch {
	case known == nil:
	case known.ID == "":
		p.sampler.wasEmpty = true
	case p.Needed() == StampsProven && !p.src.table.RepeatsIDs():
		if row, proven := p.findAlone(ctx, servicenow.Record{ID: known.ID, Stamp: known.Stamp, Stamped: true}); proven {
			return Probed{Proof: StampsProven, Row: row}, nil
		}
	}
	return p.Probe(ctx)
}

// findAlone asks for a row by ranges that hold just it, and for all others by ranges that hold nothing. A denied query or
// another time zone loses that row, and a dropped term brings the others.
func (p *Prober) findAlone(ctx context.Context, known servicenow.Record) (row servicenow.Record, proven bool) {
	table := p.src.table
	others := "^NQ" + table.IDField + "!=" + known.ID
	nothing := func(field, value string) string {
		return others + "^" + field + ">" + value + "^" + field + "<=" + value
	}
	query := p.holding(known, 0) + nothing(table.IDField, known.ID) + nothing(table.CursorField, known.Stamp.String())
	req := p.src.keysRequest(query, min(sampleRows, table.PageSize))
	req.Fields = unique(slices.Concat(p.src.keys, namedFields(table)))
	answer, err := p.src.list(ctx, &req)
	if err != nil || answer.Filled || len(answer.Rows) != 1 || !hasAllFields(answer.Rows, req.Fields) {
		return row, false
	}
	if row, err = p.src.record(answer.Rows[0]); err != nil || row.ID != known.ID || !row.Stamped || row.Stamp != known.Stamp {
		return row, false
	}
	p.fieldsChecked = checkFields(ctx, p.src, answer.Rows, time.Since(p.madeAt)+catalog.Recent) == nil
	return row, p.fieldsChecked
}

// hasAllFields keeps one row from speaking for the table about a field that it lacks.
func hasAllFields(rows []servicenow.Row, fields []string) bool {
	has := valuesOf(rows)
	for _, field := range fields {
		if _, seen := has[field]; !seen {
			return false
		}
	}
	return true
}
