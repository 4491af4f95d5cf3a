package scan

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// urlBudget stays well under the instance's limit of about 8 KB.
	urlBudget = 7000
	// cursorAllowance is room, in each block of a query, for the terms that page through it.
	cursorAllowance = 300
	// MaxIDsPerQuery keeps a list of sys_ids within urlBudget.
	MaxIDsPerQuery = 100
)

// Lookup finds the rows of r that have one of the ids, a page at a time. It calls each with how many more of the ids it
// has dealt with, and their rows. If an id cannot stand in a query and r is bounded in time, all rows of r are found;
// otherwise that row is not.
func (s *Source) Lookup(ctx context.Context, r Read, ids []string, each func(n int, found []servicenow.Record) error) error {
	return s.inPages(ctx, r, len(ids), each, func(from, to int) ([]servicenow.Record, error) {
		if !r.Whole || !s.table.ByClass {
			return s.findPage(ctx, r, ids[from:to])
		}
		listed, err := s.findPage(ctx, r.keysOnly(), ids[from:to])
		if err != nil {
			return nil, err
		}
		return s.classes.whole(ctx, r, listed, nil)
	})
}

// LookupListed is Lookup for the whole of rows that a listing of r has just shown, which spares asking for their classes.
func (s *Source) LookupListed(ctx context.Context, r Read, listed []servicenow.Record, each func(int, []servicenow.Record) error) error {
	if !s.table.ByClass {
		return s.Lookup(ctx, r, idsOf(listed), each)
	}
	return s.inPages(ctx, r, len(listed), each, func(from, to int) ([]servicenow.Record, error) {
		return s.classes.whole(ctx, r, listed[from:to], nil)
	})
}

// inPages has find work through so many ids, as many at a time as make a page.
func (s *Source) inPages(
	ctx context.Context, r Read, ids int, each func(int, []servicenow.Record) error, find func(from, to int) ([]servicenow.Record, error),
) error {
	defer r.releasePage(ctx)
	for at, most := 0, ids; at < ids; {
		n := min(ids-at, most, s.table.PageSize)
		// Until a row has been weighed, as when every id is of a deleted one, only errTooHeavy bounds the page.
		if sizer := s.sizer(r); sizer.weight() > 0 {
			n = min(n, sizer.limit())
		}
		found, err := find(at, at+n)
		if errors.Is(err, errTooHeavy) {
			most = n / 2
			continue
		}
		if err == nil {
			err = each(n, found)
		}
		if err != nil {
			return err
		}
		r.releasePage(ctx)
		at, most = at+n, min(ids, 2*most)
	}
	return nil
}

// LookupAll is Lookup for a result that may be held at once.
func (s *Source) LookupAll(ctx context.Context, r Read, ids []string) (all []servicenow.Record, err error) {
	err = s.Lookup(ctx, r, unique(ids), func(_ int, found []servicenow.Record) error {
		all = append(all, found...)
		return nil
	})
	return all, err
}

// errTooHeavy means that rows weigh much more than the page size allowed for.
var errTooHeavy = errors.New("too heavy for one page")

// findPage asks the table itself, even if it is read by class.
func (s *Source) findPage(ctx context.Context, r Read, ids []string) ([]servicenow.Record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	ids = unique(ids)
	quotable := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return servicenow.CheckValue(id) != nil })
	reads := []idRead{{Read: r}}
	if len(quotable) == len(ids) || !r.ByTime {
		reads = s.readsByID(r, quotable)
	}

	found := make([][]servicenow.Record, len(reads))
	var bytes atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.instance.Parallelism)
	for i, part := range reads {
		group.Go(func() error {
			// Once every id has been found there is no end left to prove.
			for c := s.Open(part.Read); !c.done && (s.table.RepeatsIDs() || part.ids == 0 || len(found[i]) < part.ids); {
				records, err := c.Next(ctx)
				if err != nil {
					return err
				}
				found[i] = append(found[i], records...)
				for _, record := range records {
					bytes.Add(int64(len(record.JSON)))
				}
				if len(ids) > 1 && bytes.Load() > maxPageBytes {
					return errTooHeavy
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return slices.Concat(found...), err
}

// HiddenAmong returns those of the ids that the instance still counts, given that Lookup finds none of them.
func (s *Source) HiddenAmong(ctx context.Context, ids []string) (hidden []string, err error) {
	for part := range slices.Chunk(ids, MaxIDsPerQuery) {
		found, err := s.countedAmong(ctx, part)
		if err != nil {
			return nil, err
		}
		hidden = append(hidden, found...)
	}
	return hidden, nil
}

// countedAmong halves the ids until each part is counted in full or not at all.
func (s *Source) countedAmong(ctx context.Context, ids []string) ([]string, error) {
	for _, r := range s.readsByID(Read{}, ids) {
		p, err := s.fetchCounted(ctx, r.Read, pageRequest{})
		switch {
		case err != nil:
			return nil, err
		case p.count == 0:
			continue
		case len(ids) == 1 || (p.count == len(ids) && !s.table.RepeatsIDs()):
			return ids, nil
		}
		first, err := s.countedAmong(ctx, ids[:len(ids)/2])
		if err != nil {
			return nil, err
		}
		second, err := s.countedAmong(ctx, ids[len(ids)/2:])
		return slices.Concat(first, second), err
	}
	return nil, nil
}

type idRead struct {
	Read
	// ids is how many the read names; 0 when it names none.
	ids int
}

func (s *Source) readsByID(r Read, ids []string) []idRead {
	req := s.request(r)
	fixed := len(url.QueryEscape(req.Query)) + len(strings.Join(req.Fields, ","))
	room := (urlBudget-fixed)/s.filter(r).Blocks() - cursorAllowance

	var reads []idRead
	for len(ids) > 0 {
		n, term := 1, s.table.IDField+"="+ids[0]
		if !strings.Contains(ids[0], ",") {
			for used := len(url.QueryEscape(ids[0])); n < min(len(ids), MaxIDsPerQuery); n++ {
				if used += 1 + len(url.QueryEscape(ids[n])); used > room || strings.Contains(ids[n], ",") {
					break
				}
			}
			term = s.table.IDField + "IN" + strings.Join(ids[:n], ",")
		}
		wanted := ids[:n]
		part := idRead{Read: r, ids: n}
		part.Terms, part.byID = append(slices.Clone(r.Terms), term), true
		part.Admits = func(rec *servicenow.Record) bool {
			return slices.ContainsFunc(wanted, func(id string) bool { return strings.EqualFold(id, rec.ID) })
		}
		reads, ids = append(reads, part), ids[n:]
	}
	return reads
}
