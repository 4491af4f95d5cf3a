package scan

import (
	"context"
	"errors"
	"fmt"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// oddAnswerTries is how often a page that breaks the rules is asked for before it is believed. A busy instance now and
// then serves a record without its id, or one that changed while the page was being written.
const oddAnswerTries = 4

// errInterrupted ends an impatient read at its first failure.
var errInterrupted = errors.New("interrupted by an outage")

// pageRequest says which page of a Read to fetch.
type pageRequest struct {
	offset int
	// minLimit and maxLimit, where above zero, overrule the page size.
	minLimit, maxLimit int
	// count asks for the count, which the instance may cancel.
	count bool
}

// unreadableRow is a page of one row that fails for what that row holds.
type unreadableRow struct{ cause error }

func (e unreadableRow) Error() string { return e.cause.Error() }

// fetch gets one checked page. It returns with the page's room held, if it has whole rows.
func (s *Source) fetch(ctx context.Context, r Read, want pageRequest) (page, error) {
	var suspect string // the id of a row that could not be read
	for try := 1; ; try++ {
		req, answer, err := s.answer(ctx, r, want)
		if unreadable, ok := errors.AsType[unreadableRow](err); ok {
			p, err := s.fetch(ctx, r.keysOnly(), pageRequest{offset: want.offset, maxLimit: 1})
			switch {
			case err != nil || len(p.records) == 0:
				return p, err
			case p.records[0].ID == suspect:
				return p, s.giveUpOn(&p.records[0], unreadable.cause)
			}
			suspect = p.records[0].ID // Another row may have taken its place between the two requests.
			continue
		}
		if err != nil {
			return page{}, err
		}

		p, badRow, err := s.decode(r, answer)
		switch {
		case err == nil && (badRow == nil || (try >= oddAnswerTries && s.table.SkipBadRows)):
			return s.placed(ctx, p, req, answer)
		case try < oddAnswerTries:
			s.instance.Client.CountRetry()
		case err != nil:
			return page{}, err
		default:
			return page{}, fmt.Errorf("%w; let the user read that field on every row, or set on_bad_row: skip to leave such rows out", badRow)
		}
	}
}

// fetchCounted is for a read that is small, so that a cancelled count is an outage.
func (s *Source) fetchCounted(ctx context.Context, r Read, want pageRequest) (p page, err error) {
	want.count = true
	err = s.monitor.Retry(ctx, func() error {
		if p, err = s.fetch(ctx, r, want); err == nil && p.countFailed {
			return errCountCancelled
		}
		return err
	})
	return p, err
}

var errCountCancelled = servicenow.Malformed("it comes only without the count, which tells the end of a range from hidden rows; " +
	"add an index on the cursor field")

// placed says where the page lies in its read, and how far it can be trusted to reach.
func (s *Source) placed(ctx context.Context, p page, req servicenow.ListRequest, answer servicenow.Page) (page, error) {
	// Counted rows that are missing from a short page are either hidden or behind a lowered limit.
	if ahead := answer.Count - req.Offset; min(ahead, req.Limit) > len(answer.Rows) && !s.reach.isShown(min(2*ahead, req.Limit)) {
		if err := s.measureReach(ctx); err != nil {
			return p, err
		}
	}
	p.countFailed, p.offset, p.limit, p.reach = answer.CountFailed, req.Offset, req.Limit, s.reach.of(req.Limit)
	return p, nil
}

func (s *Source) giveUpOn(row *servicenow.Record, cause error) error {
	if !s.table.SkipBadRows {
		err := fmt.Errorf("row %s cannot be read: %v. Mend the row, or set on_bad_row: skip to leave it out", row.ID, cause)
		return health.Quoting(err, row.ID)
	}
	row.Unreadable = true
	s.monitor.WarnOnce("skipping row %s, which cannot be read: %v", row.ID, cause)
	return nil
}

// answer waits out outages, and shrinks the page while the instance cannot serve it.
func (s *Source) answer(ctx context.Context, r Read, want pageRequest) (req servicenow.ListRequest, answer servicenow.Page, err error) {
	sizer := s.sizer(r)
	req = s.request(r)
	req.Offset, req.Count = want.offset, want.count
	resize := func() {
		req.Limit, req.MaxBytes = max(sizer.limit(), want.minLimit), 0
		if want.maxLimit > 0 {
			req.Limit = min(req.Limit, want.maxLimit)
		}
		if req.Limit > max(1, want.minLimit) {
			req.MaxBytes = maxPageBytes
		}
	}
	smaller := func(failure error) bool {
		defer resize()
		switch {
		case req.Limit <= want.minLimit:
			return false
		case servicenow.IsInRows(failure):
			return sizer.lighten(req.Limit)
		case !sizer.shrink(req.Limit):
			return false
		}
		s.monitor.Reportf(health.Warning, "%v; asking again for %d rows at a time", failure, sizer.limit())
		// A timeout may be an outage instead, and those have their back-off.
		return !errors.Is(failure, servicenow.ErrTimeout)
	}
	try := func() error {
		if r.Whole {
			if err := permitOf(ctx).take(ctx, s.monitor, sizer.weight()); err != nil {
				return err
			}
		}
		resize()
		asked := req.Limit
		answer, err = s.send(ctx, &req, func(failure error) bool {
			again := smaller(failure)
			if again {
				asked = req.Limit
			}
			return again
		})
		if r.Whole && asked == 1 && servicenow.IsInRows(err) {
			return unreadableRow{err}
		}
		return err
	}

	if err = s.retry(ctx, r, try); err == nil {
		sizer.served(req.Limit, len(answer.Rows), answer.Bytes)
		s.counts.observe(r, answer)
		s.pace.observeRead(ctx, r, answer)
	}
	return req, answer, err
}

func (s *Source) retry(ctx context.Context, r Read, try func() error) (err error) {
	if r.impatient {
		if err = try(); servicenow.KindOf(err) != 0 {
			return errInterrupted
		}
		return err
	}
	return s.monitor.Retry(ctx, func() error {
		if errors.Is(err, servicenow.ErrTimeout) {
			turns := s.instance.Memory.afterTimeout
			if err := turns.Acquire(ctx, 1); err != nil {
				return err
			}
			defer turns.Release(1)
		}
		err = try()
		return err
	})
}

func (r Read) keysOnly() Read {
	r.Whole = false
	return r
}
