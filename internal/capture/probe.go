package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// proof is how much of what paging depends on has been shown to work.
type proof int

const (
	nothingToRead proof = iota
	// inconclusive means that the rows kept changing under the probe.
	inconclusive
	// idsProven is all that can be shown while no row has a stamp.
	idsProven
	stampsProven
)

const (
	sampleRows = 20
	// A lagging replica or a changing row can fail a probe by chance, so a failure has to repeat before it counts.
	probeStrikes, probeTries = 5, 12
	probePause               = 100 * time.Millisecond
)

// prober shows that the instance compares ids and stamps as asked. It drops a term that the user may not use, and may
// read a literal in another zone, and either would lose rows in silence.
type prober struct {
	src    *source
	window Stamp
	// alsoNeeded are fields that must be readable besides the keys.
	alsoNeeded []string
	// giveUpAfter bounds the wholly hidden pages that are crossed; 0 is no bound.
	giveUpAfter int

	wasEmpty bool
	// hiddenPages is how many pages the last probe read to find that every row is hidden.
	hiddenPages int
	// foundAt is the offset at which visible rows were last found behind hidden ones.
	foundAt       int
	fieldsChecked bool
	dictionary    *dictionary
}

// suspicion is a failure that may be chance.
type suspicion struct{ error }

func (p *prober) needed() proof {
	if p.src.conf.FullRefresh > 0 {
		return idsProven
	}
	return stampsProven
}

func (p *prober) probe(ctx context.Context) (proof, error) {
	strikes := 0
	for try := range probeTries {
		result, err := p.attempt(ctx, try)
		if doubtful, ok := errors.AsType[suspicion](err); ok {
			if strikes++; strikes == probeStrikes {
				return inconclusive, doubtful.error
			}
		} else if err != nil || result != inconclusive {
			return result, err
		}
		if err := wait.Sleep(ctx, probePause); err != nil {
			return inconclusive, err
		}
	}
	return inconclusive, nil
}

func (p *prober) attempt(ctx context.Context, try int) (proof, error) {
	conf := p.src.conf
	rows, found, err := p.sample(ctx, "")
	if err != nil {
		return inconclusive, err
	}
	if len(rows) > 0 {
		if err := p.checkKeys(ctx, rows, found); err != nil {
			return inconclusive, err
		}
	}
	if !p.fieldsChecked {
		if err := p.checkFields(ctx, rows); err != nil {
			return inconclusive, err
		}
		p.fieldsChecked = len(rows) > 0
	}
	if len(rows) == 0 {
		return nothingToRead, nil
	}

	candidates := p.candidates(rows)
	if p.needed() == stampsProven && !slices.ContainsFunc(candidates, func(r record) bool { return r.stamped }) {
		stamped, _, err := p.sample(ctx, conf.CursorField+"ISNOTEMPTY")
		if err != nil {
			return inconclusive, err
		}
		p.wasEmpty, p.hiddenPages = false, 0
		candidates = p.candidates(append(stamped, rows...))
	}
	if len(candidates) == 0 {
		return inconclusive, suspicion{fmt.Errorf("no row has a usable %s and %s; set id_field and cursor_field to an id and a date-time field",
			conf.IDField, conf.CursorField)}
	}
	if candidates[0].stamped {
		candidates = slices.DeleteFunc(candidates, func(r record) bool { return !r.stamped })
	}
	return p.compare(ctx, candidates[try%len(candidates)])
}

// sample finds a few visible rows, and returns them with the request that did. Without a query it needs no right but
// read, unless the first page is wholly hidden.
func (p *prober) sample(ctx context.Context, query string) ([]servicenow.Row, servicenow.ListRequest, error) {
	req := p.src.keysRequest(query, min(sampleRows, p.src.keysSize.limit()))
	req.Fields = unique(slices.Concat(p.src.keys, p.fieldsToCheck()))
	req.Count, p.hiddenPages = p.wasEmpty, 0
	answer, err := p.list(ctx, &req)
	if err == nil && len(answer.Rows) == 0 && !req.Count {
		req.Count = true
		answer, err = p.list(ctx, &req)
	}
	rows := answer.Rows
	if err == nil && len(rows) == 0 && answer.Count > 0 {
		p.hiddenPages = 1
		if answer.Count > req.Limit {
			rows, err = p.searchPastHidden(ctx, &req)
		}
	}
	if p.wasEmpty = len(rows) == 0; err != nil || !p.wasEmpty {
		p.hiddenPages = 0
	}
	if p.hiddenPages > 0 && query == "" && p.giveUpAfter == 0 {
		p.src.status.warnOnce("it has rows, but ACLs hide them all from the user; grant it a role that can read them")
	}
	return rows, req, err
}

// searchPastHidden steps by offset to the first page with a visible row, trying first where it last found one. It sorts
// by id, because unsorted pages may overlap and leave rows out.
func (p *prober) searchPastHidden(ctx context.Context, req *servicenow.ListRequest) ([]servicenow.Row, error) {
	req.Query = strings.TrimPrefix(req.Query+"^ORDERBY"+p.src.conf.IDField, "^")
	req.Offset, p.foundAt = p.foundAt, 0
	for guessed := req.Offset > 0; p.hiddenPages != p.giveUpAfter; guessed = false {
		req.Limit = p.src.keysSize.limit()
		answer, err := p.list(ctx, req)
		if err != nil || len(answer.Rows) > 0 {
			p.foundAt = req.Offset
			return answer.Rows, err
		}
		p.hiddenPages++
		if guessed {
			req.Offset = 0
		} else if req.Offset += req.Limit; req.Offset >= answer.Count {
			break
		}
	}
	return nil, nil
}

func (p *prober) list(ctx context.Context, req *servicenow.ListRequest) (answer servicenow.Page, err error) {
	err = p.src.status.persist(ctx, func() error {
		for {
			answer, err = p.src.client.ListOnce(ctx, *req)
			if err == nil && req.Count && answer.Count < 0 {
				return servicenow.ErrMissingCount
			}
			if servicenow.KindOf(err) != servicenow.KindTooBig || req.Limit == 1 {
				return err
			}
			req.Limit /= 2
		}
	})
	return answer, err
}

// candidates puts first the rows that every replica has, and among those the latest, whose offset from UTC is likeliest
// to be today's.
func (p *prober) candidates(rows []servicenow.Row) []record {
	var records []record
	for _, row := range rows {
		if rec, err := p.src.record(row); err == nil && servicenow.CheckValue(rec.id) == nil {
			rec.stamped = rec.stamped && p.needed() == stampsProven
			records = append(records, rec)
		}
	}
	horizon := servicenow.StampOf(p.src.client.Now()) - p.window
	rank := func(r record) int {
		switch {
		case !r.stamped:
			return 2
		case r.stamp >= horizon:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b.stamp, a.stamp)) })
	return records
}

// compare asks for a known row by ranges that hold just it, then by ranges that just miss it.
func (p *prober) compare(ctx context.Context, row record) (proof, error) {
	idField, stampField := p.src.conf.IDField, p.src.conf.CursorField
	byID := idField + "=" + row.id
	within := func(margin Stamp) string {
		terms := byID + "^" + idField + ">=" + row.id + "^" + idField + "<=" + row.id
		if row.stamped {
			terms += "^" + stampField + ">=" + (row.stamp - margin).String() + "^" + stampField + "<=" + (row.stamp + margin).String()
		}
		return terms
	}
	misses, result := []string{byID + "^" + idField + ">" + row.id}, idsProven
	if row.stamped {
		// In a view, other rows with this id may well have other stamps.
		misses, result = append(misses, within(0)+"^"+stampField+">"+row.stamp.String()), stampsProven
	}

	var err error
	finds := func(query string) bool {
		req := p.src.keysRequest(query, min(sampleRows, p.src.conf.PageSize))
		var answer servicenow.Page
		if err == nil {
			answer, err = p.list(ctx, &req)
		}
		return slices.ContainsFunc(answer.Rows, func(found servicenow.Row) bool {
			return found.Keys[0] == row.id && (!row.stamped || found.Keys[1] == row.row.Keys[1])
		})
	}
	switch {
	case !finds(within(0)):
	case finds(strings.Join(misses, "^NQ")):
		return inconclusive, suspicion{p.src.droppedTerm(fmt.Sprintf("row %s came back from a range that excludes it", row.id))}
	default:
		return result, err
	}
	switch {
	case row.stamped && finds(within(day)):
		return inconclusive, suspicion{fmt.Errorf("the instance does not read date-times in queries as UTC (row %s was not found by its own %s), "+
			"so changes would be skipped; set the user's time zone to UTC", row.id, stampField)}
	case err != nil:
		return inconclusive, err
	}
	// If the row is still as it was, the range is at fault. Asked without a query, in case even "=" is denied.
	again, _, err := p.sample(ctx, "")
	unchanged := func(r servicenow.Row) bool { return slices.Equal(r.Keys, row.row.Keys) }
	if err == nil && (slices.ContainsFunc(again, unchanged) || finds(byID)) {
		err = suspicion{fmt.Errorf("row %s exists but a range query does not find it, so the table would look empty; "+
			"grant the user query_range and query_match on %s and %s", row.id, idField, stampField)}
	}
	return inconclusive, err
}
