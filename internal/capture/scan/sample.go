package scan

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// sampleRows is enough to get past a few hidden ones.
const sampleRows = 20

// sampler finds a few visible rows, and remembers what makes the next search cheaper.
type sampler struct {
	src *Source
	// giveUpAfter bounds the wholly hidden pages that are crossed; 0 is no bound.
	giveUpAfter int
	// wasEmpty says that the table had no rows at all, so that counting them is cheap.
	wasEmpty bool
	// foundAt is the offset at which visible rows were last found behind hidden ones.
	foundAt int
}

type sample struct {
	rows []servicenow.Row
	// request is the one that found them.
	request servicenow.ListRequest
	// hiddenPages is how many pages were read to find that every row is hidden.
	hiddenPages int
}

// take returns rows with their keys and the given fields. Without a query it needs no right but read, unless the first
// page is wholly hidden.
func (s *sampler) take(ctx context.Context, query string, fields []string) (sample, error) {
	found := sample{request: s.src.keysRequest(query, min(sampleRows, s.src.keysSize.limit()))}
	req := &found.request
	req.Fields, req.Count = unique(slices.Concat(s.src.keys, fields)), s.wasEmpty
	answer, err := s.src.list(ctx, req)
	found.rows = answer.Rows
	if err == nil && len(found.rows) == 0 && answer.Count != 0 {
		err = s.searchPastHidden(ctx, &found)
	}
	s.wasEmpty = query == "" && len(found.rows) == 0 && found.hiddenPages == 0
	return found, err
}

// searchPastHidden steps by offset to the first page with a visible row, trying first where it last found one. It sorts
// by id, because unsorted pages may overlap and leave rows out. It counts only once a whole page has been empty.
func (s *sampler) searchPastHidden(ctx context.Context, found *sample) error {
	req := &found.request
	query := req.Query
	req.Query = strings.TrimPrefix(query+"^ORDERBY"+s.src.table.IDField, "^")
	req.Offset, s.foundAt = s.foundAt, 0
	for total, pages, guessed := -1, 0, req.Offset > 0; ; guessed = false {
		req.Limit, req.Count = s.src.keysSize.limit(), total < 0 && pages > 0
		answer, err := s.src.list(ctx, req)
		if err != nil || len(answer.Rows) > 0 {
			found.rows, s.foundAt = answer.Rows, req.Offset
			return err
		}
		// The count may include rows that came after their page had been read.
		countedLate := answer.Count > 0 && req.Offset > 0
		pages, total = pages+1, max(total, answer.Count)
		req.Offset += s.src.reach.of(req.Limit)
		if guessed || countedLate {
			req.Offset = 0
		}
		switch {
		case total == 0:
			return nil
		case answer.CountFailed:
			return s.searchByRanges(ctx, query, found)
		case total > 0 && (req.Offset >= total || (s.giveUpAfter > 0 && pages >= s.giveUpAfter)):
			found.hiddenPages = pages
			return nil
		}
	}
}

// searchByRanges is for a table that is too large to count. It needs the rights to range queries.
func (s *sampler) searchByRanges(ctx context.Context, query string, found *sample) error {
	read := Read{Long: true}
	if query != "" {
		read.Terms = []string{query}
	}
	rows, err := s.src.Open(read).Next(ctx)
	if err != nil {
		return err
	}
	req := &found.request
	req.Offset, req.Count = 0, len(rows) == 0
	if len(rows) > 0 && servicenow.CheckValue(rows[0].ID) == nil {
		req.Query = s.src.table.IDField + ">=" + rows[0].ID + "^" + req.Query
	}
	// Without rows, this tells a table that is hidden from an empty one whose count was cancelled by chance.
	answer, err := s.src.list(ctx, req)
	if found.rows = answer.Rows; len(rows) == 0 && len(answer.Rows) == 0 && answer.Count != 0 {
		found.hiddenPages = scoutSteps
	}
	return err
}

// Touch makes the smallest read, which tries the login and sets the clock.
func Touch(ctx context.Context, src *Source) error {
	_, err := src.list(ctx, new(src.keysRequest("", 1)))
	return err
}

// AnySubclass returns the class of some row that is not of the table's own, or "".
func AnySubclass(ctx context.Context, src *Source) (string, error) {
	const field = "sys_class_name"
	req := src.keysRequest(field+"!="+src.table.Name, min(src.table.PageSize, sampleRows))
	req.Fields, req.Keys = []string{field}, []string{field}
	answer, err := src.list(ctx, &req)
	if servicenow.KindOf(err) == servicenow.KindQueryDenied {
		return "", nil
	}
	for _, row := range answer.Rows {
		if class := row.Keys[0]; class != "" && class != src.table.Name {
			return class, nil
		}
	}
	return "", err
}

// HiddenShare is what ACLs removed from the first page of a table's filtered rows.
type HiddenShare struct {
	// Hidden rows were missing Of those that the page should have had, from a Total in the table; -1 if it cannot be counted.
	Hidden, Of, Total int
	// Cap is about how many rows a page is cut to, if that is fewer than were asked for.
	Cap int
}

// MeasureHidden reads that page.
func MeasureHidden(ctx context.Context, src *Source) (HiddenShare, error) {
	p, err := src.fetch(ctx, Read{Filtered: true}, pageRequest{count: true})
	if err == nil && len(p.records) < p.limit {
		err = src.measureReach(ctx)
	}
	shown := len(p.records) + len(p.skipped)
	share := HiddenShare{Of: src.reach.estimate(p.limit), Total: p.count}
	if share.Of < p.limit {
		share.Cap = share.Of
	}
	if p.count >= 0 {
		share.Of = min(share.Of, p.count)
	}
	share.Hidden = max(0, share.Of-shown)
	return share, err
}

// TimeEmptyPoll returns how long the instance takes to find that nothing has changed. A time that is slow, but short enough
// to be a hiccup, is the least of three.
func TimeEmptyPoll(ctx context.Context, src *Source) (time.Duration, error) {
	soon := src.Now() + servicenow.Seconds(time.Minute)
	req := src.request(Read{Span: Between(soon, soon+1), Filtered: true})
	req.Count = true
	var times []time.Duration
	for {
		answer, err := src.list(ctx, &req)
		times = append(times, answer.Took)
		if least := slices.Min(times); err != nil || least < SlowPoll || least > 10*SlowPoll || len(times) == 3 {
			return least, err
		}
	}
}

// Finds reports whether a row is found by its id and a term. A term that the instance refuses finds nothing.
func Finds(ctx context.Context, src *Source, id, term string) (bool, error) {
	answer, err := src.list(ctx, new(src.keysRequest(src.table.IDField+"="+id+"^"+term, 1)))
	if servicenow.IsRefusal(err) {
		return false, nil
	}
	return len(answer.Rows) > 0, err
}
