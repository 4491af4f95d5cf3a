package scan

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// sampleRows is enough to get past a few hidden ones.
const sampleRows = 20

// sampler finds a few visible rows, and remembers what makes the next search cheaper.
type sampler struct {
	src *Source
	// giveUpAfter bounds the wholly hidden pages that are crossed; 0 is no bound.
	giveUpAfter int
	wasEmpty    bool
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
	if err == nil && len(answer.Rows) == 0 && !req.Count {
		req.Count = true
		answer, err = s.src.list(ctx, req)
	}
	found.rows = answer.Rows
	if err == nil && len(found.rows) == 0 && answer.Count > 0 {
		found.hiddenPages = 1
		if answer.Count > req.Limit {
			err = s.searchPastHidden(ctx, &found)
		}
	}
	s.wasEmpty = len(found.rows) == 0
	if !s.wasEmpty {
		found.hiddenPages = 0
	}
	return found, err
}

// searchPastHidden steps by offset to the first page with a visible row, trying first where it last found one. It sorts
// by id, because unsorted pages may overlap and leave rows out.
func (s *sampler) searchPastHidden(ctx context.Context, found *sample) error {
	req := &found.request
	req.Query = strings.TrimPrefix(req.Query+"^ORDERBY"+s.src.table.IDField, "^")
	req.Offset, s.foundAt = s.foundAt, 0
	for guessed := req.Offset > 0; found.hiddenPages != s.giveUpAfter; guessed = false {
		req.Limit = s.src.keysSize.limit()
		answer, err := s.src.list(ctx, req)
		if err != nil || len(answer.Rows) > 0 {
			found.rows, s.foundAt = answer.Rows, req.Offset
			return err
		}
		found.hiddenPages++
		if guessed {
			req.Offset = 0
			continue
		}
		req.Offset += req.Limit
		if req.Offset >= answer.Count {
			break
		}
	}
	return nil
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
	// Hidden rows were missing Of those that the page should have had, from a Total in the table.
	Hidden, Of, Total int
}

// MeasureHidden reads that page.
func MeasureHidden(ctx context.Context, src *Source) (HiddenShare, error) {
	p, err := src.fetch(ctx, Read{Filtered: true}, 0, 0, mustCount)
	of := min(p.count, p.limit)
	return HiddenShare{Hidden: max(0, of-len(p.records)-len(p.skipped)), Of: of, Total: p.count}, err
}
