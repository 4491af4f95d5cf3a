package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
	"github.com/snconnect/snconnect/internal/wait"
)

// Proof is how much of what paging depends on has been shown to work.
type Proof int

// The proofs, from the least.
const (
	// NothingToRead is also what a denied table can look like.
	NothingToRead Proof = iota
	// Inconclusive means that the rows kept changing under the probe.
	Inconclusive
	// IDsProven is all that can be shown while no row has a stamp.
	IDsProven
	StampsProven
)

// Probed is the result of a probe.
type Probed struct {
	Proof Proof
	// HiddenPages is how many pages it read to find that ACLs hide every row; 0 if they do not.
	HiddenPages int
	// Row is the one that ranges were tried on, without its JSON.
	Row servicenow.Record
}

const (
	// A lagging replica or a changing row can fail a probe by chance, so a failure has to repeat before it counts.
	probeStrikes, probeTries = 5, 12
	probePause               = 100 * time.Millisecond
)

// ProbeInterval spaces the repeats of the probe, which notice rights that were taken away: under some settings a denied
// query looks exactly like a quiet table.
func ProbeInterval(window servicenow.Stamp, poll time.Duration) servicenow.Stamp {
	return max(window/2, 60*servicenow.Seconds(poll))
}

// Prober shows that the instance compares ids and stamps as asked. It drops a term that the user may not use, and may
// read a literal in another zone, and either would lose rows in silence.
type Prober struct {
	src           *Source
	sampler       sampler
	fieldsChecked bool
	// madeAt lets every probe of an empty table share one reading of the dictionary.
	madeAt time.Time
}

// NewProber makes no request. giveUpAfter bounds the wholly hidden pages that a probe crosses; 0 is no bound.
func NewProber(src *Source, giveUpAfter int) *Prober {
	return &Prober{src: src, madeAt: time.Now(), sampler: sampler{src: src, giveUpAfter: giveUpAfter}}
}

// maybeChance is a failure that counts only if it repeats.
type maybeChance struct{ error }

// Needed is the proof that reading the table takes.
func (p *Prober) Needed() Proof {
	if p.src.table.NeedsNoStamp {
		return IDsProven
	}
	return StampsProven
}

// Probe also checks the table's fields, until it has seen a row.
func (p *Prober) Probe(ctx context.Context) (Probed, error) {
	strikes := 0
	for try := range probeTries {
		result, err := p.attempt(ctx, try)
		result.Row.JSON = nil // It would keep its whole page in memory for as long as the table runs.
		failure, mayPass := errors.AsType[maybeChance](err)
		if mayPass {
			strikes++
		}
		switch {
		case strikes == probeStrikes:
			return result, health.Quoting(failure.error, result.Row.ID)
		case !mayPass && (err != nil || result.Proof != Inconclusive):
			return result, err
		}
		if err := wait.Sleep(ctx, probePause); err != nil {
			return result, err
		}
	}
	return Probed{Proof: Inconclusive}, nil
}

func (p *Prober) attempt(ctx context.Context, try int) (Probed, error) {
	failed := Probed{Proof: Inconclusive}
	found, err := p.sample(ctx, "")
	if err == nil && len(found.rows) > 0 {
		err = checkKeys(ctx, p.src, found)
	}
	if err == nil && !p.fieldsChecked {
		err = checkFields(ctx, p.src, found.rows, time.Since(p.madeAt)+catalog.Recent)
		p.fieldsChecked = err == nil && len(found.rows) > 0
	}
	switch {
	case err != nil:
		return failed, err
	case len(found.rows) == 0:
		return Probed{Proof: NothingToRead, HiddenPages: found.hiddenPages}, nil
	}

	table, candidates := p.src.table, p.candidates(found.rows)
	if p.Needed() == StampsProven && !slices.ContainsFunc(candidates, func(r servicenow.Record) bool { return r.Stamped }) {
		stamped, err := p.sample(ctx, table.CursorField+"ISNOTEMPTY")
		if err != nil {
			return failed, err
		}
		candidates = p.candidates(append(stamped.rows, found.rows...))
	}
	if len(candidates) == 0 {
		return failed, maybeChance{fmt.Errorf("no row has a usable %s and %s; set id_field and cursor_field to an id and a date-time field",
			table.IDField, table.CursorField)}
	}
	if candidates[0].Stamped {
		candidates = slices.DeleteFunc(candidates, func(r servicenow.Record) bool { return !r.Stamped })
	}
	row := candidates[try%len(candidates)]
	if proof, err := p.compareAtOnce(ctx, row, candidates); err != nil || proof != Inconclusive {
		return Probed{Proof: proof, Row: row}, err
	}
	proof, err := p.compare(ctx, row)
	return Probed{Proof: proof, Row: row}, err
}

func (p *Prober) sample(ctx context.Context, query string) (sample, error) {
	if p.fieldsChecked {
		return p.sampler.take(ctx, query, nil)
	}
	return p.sampler.take(ctx, query, namedFields(p.src.table))
}

// candidates puts first the rows that every replica has, and among those the latest, whose offset from UTC is likeliest
// to be today's.
func (p *Prober) candidates(rows []servicenow.Row) []servicenow.Record {
	var records []servicenow.Record
	for _, row := range rows {
		if rec, err := p.src.record(row); err == nil && servicenow.CheckValue(rec.ID) == nil {
			rec.Stamped = rec.Stamped && p.Needed() == StampsProven
			records = append(records, rec)
		}
	}
	horizon := p.src.Now() - p.src.instance.Window
	rank := func(r servicenow.Record) int {
		switch {
		case !r.Stamped:
			return 2
		case r.Stamp >= horizon:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(records, func(a, b servicenow.Record) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.Stamp, a.Stamp))
	})
	return records
}

// holding gives ranges that hold just a known row, or rather its id and a margin around its stamp.
func (p *Prober) holding(row servicenow.Record, margin servicenow.Stamp) string {
	idField, stampField := p.src.table.IDField, p.src.table.CursorField
	terms := idField + "=" + row.ID + "^" + idField + ">=" + row.ID + "^" + idField + "<=" + row.ID
	if row.Stamped {
		terms += "^" + stampField + ">=" + (row.Stamp - margin).String() + "^" + stampField + "<=" + (row.Stamp + margin).String()
	}
	return terms
}

// missing gives ranges that just miss a known row, and what it proves if they do.
func (p *Prober) missing(row servicenow.Record) (query string, proof Proof) {
	idField := p.src.table.IDField
	query = idField + "=" + row.ID + "^" + idField + ">" + row.ID
	if !row.Stamped {
		return query, IDsProven
	}
	// In a view, other rows with this id may well have other stamps.
	return query + "^NQ" + p.holding(row, 0) + "^" + p.src.table.CursorField + ">" + row.Stamp.String(), StampsProven
}

func isRow(found servicenow.Row, row servicenow.Record) bool {
	return found.Keys[idKey] == row.ID && (!row.Stamped || found.Keys[stampKey] == row.Keys[stampKey])
}

// compareAtOnce makes both of compare's trials in one request, on two rows: the first must come, and nothing else. Any other
// answer is Inconclusive, and left for compare to explain.
func (p *Prober) compareAtOnce(ctx context.Context, row servicenow.Record, candidates []servicenow.Record) (Proof, error) {
	other := slices.IndexFunc(candidates, func(r servicenow.Record) bool { return r.ID != row.ID })
	if other < 0 || p.src.table.RepeatsIDs() {
		return Inconclusive, nil
	}
	misses, proof := p.missing(candidates[other])
	req := p.src.keysRequest(p.holding(row, 0)+"^NQ"+misses, min(sampleRows, p.src.table.PageSize))
	answer, err := p.src.list(ctx, &req)
	if err != nil || answer.Filled || len(answer.Rows) != 1 || !isRow(answer.Rows[0], row) {
		return Inconclusive, err
	}
	return proof, nil
}

// compare asks for a known row by ranges that hold just it, then by ranges that just miss it.
func (p *Prober) compare(ctx context.Context, row servicenow.Record) (Proof, error) {
	idField, stampField := p.src.table.IDField, p.src.table.CursorField
	misses, result := p.missing(row)

	var err error
	finds := func(query string) bool {
		req := p.src.keysRequest(query, min(sampleRows, p.src.table.PageSize))
		var answer servicenow.Page
		if err == nil {
			answer, err = p.src.list(ctx, &req)
		}
		return slices.ContainsFunc(answer.Rows, func(found servicenow.Row) bool { return isRow(found, row) })
	}
	switch {
	case !finds(p.holding(row, 0)):
	case finds(misses):
		return Inconclusive, maybeChance{p.src.droppedTerm(fmt.Sprintf("row %s came back from a range that excludes it", row.ID))}
	default:
		return result, err
	}
	switch {
	case row.Stamped && finds(p.holding(row, servicenow.Day)):
		return Inconclusive, maybeChance{fmt.Errorf("the instance does not read date-times in queries as UTC (row %s was not found by its own %s), "+
			"so changes would be skipped; set the user's time zone to UTC", row.ID, stampField)}
	case err != nil:
		return Inconclusive, err
	}
	// If the row is still as it was, the range is at fault. Asked without a query, in case even "=" is denied.
	again, err := p.sample(ctx, "")
	unchanged := func(r servicenow.Row) bool { return slices.Equal(r.Keys, row.Keys) }
	if err == nil && (slices.ContainsFunc(again.rows, unchanged) || finds(idField+"="+row.ID)) {
		err = maybeChance{fmt.Errorf("row %s exists but a range query does not find it, so the table would look empty; "+
			"grant the user query_range and query_match on %s and %s", row.ID, idField, stampField)}
	}
	return Inconclusive, err
}
