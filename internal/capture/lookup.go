package capture

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// urlBudget stays well under the instance's limit of about 8 KB.
	urlBudget = 7000
	// cursorAllowance is room, in each block of a query, for the terms that page through it.
	cursorAllowance = 300
	maxIDsPerLookup = 100
)

// lookup returns the rows of r that have one of the ids. If an id cannot stand in a query and r is bounded in time, it
// returns all rows of r; otherwise that row is not found.
func (s *source) lookup(ctx context.Context, r read, ids []string, parallelism int) ([]record, error) {
	ids = unique(ids)
	quotable := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return servicenow.CheckValue(id) != nil })
	reads := []idRead{{read: r}}
	if len(quotable) == len(ids) || !r.byTime {
		reads = s.readsByID(r, quotable)
	}

	found := make([][]record, len(reads))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelism)
	for i, part := range reads {
		group.Go(func() error {
			// Once every id has been found there is no end left to prove.
			for c := s.open(part.read); !c.done && (s.repeats || part.ids == 0 || len(found[i]) < part.ids); {
				records, err := c.next(ctx)
				if err != nil {
					return err
				}
				found[i] = append(found[i], records...)
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

type idRead struct {
	read
	// ids is how many the read names; 0 when it names none.
	ids int
}

func (s *source) readsByID(r read, ids []string) []idRead {
	req := s.request(r)
	fixed := len(url.QueryEscape(req.Query)) + len(strings.Join(req.Fields, ","))
	room := (urlBudget-fixed)/r.filter.Blocks() - cursorAllowance

	var reads []idRead
	for len(ids) > 0 {
		n, term := 1, s.conf.IDField+"="+ids[0]
		if !strings.Contains(ids[0], ",") {
			for used := len(url.QueryEscape(ids[0])); n < min(len(ids), maxIDsPerLookup); n++ {
				if used += 1 + len(url.QueryEscape(ids[n])); used > room || strings.Contains(ids[n], ",") {
					break
				}
			}
			term = s.conf.IDField + "IN" + strings.Join(ids[:n], ",")
		}
		wanted := ids[:n]
		part := idRead{read: r, ids: n}
		part.terms = append(slices.Clone(r.terms), term)
		part.admits = func(rec *record) bool {
			return slices.ContainsFunc(wanted, func(id string) bool { return strings.EqualFold(id, rec.id) })
		}
		reads, ids = append(reads, part), ids[n:]
	}
	return reads
}
