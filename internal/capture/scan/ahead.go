package scan

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// ScanAhead is a Scan that catches up on a backlog in parallel. After any failure it goes on alone, so that it holds no
// room while it waits, until a page has come again.
func (s *Source) ScanAhead(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	defer ReleasePage(ctx)
	for c := s.Open(r); ; {
		records, err := c.Next(ctx)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := each(records, c.Position()); err != nil {
			return err
		}
		ReleasePage(ctx)
		if s.instance.Parallelism == 1 || c.backlog <= s.PageSize() {
			continue
		}
		err = s.scanInParallel(ctx, c.read, func(records []servicenow.Record, at checkpoint.Position) error {
			c.Seek(at)
			return each(records, at)
		})
		if !errors.Is(err, errInterrupted) {
			return err
		}
	}
}

// stretch is about a page of a backlog.
type stretch struct {
	pages chan fetched
	// complete is set before pages is closed.
	complete bool
	room     *permit
}

type fetched struct {
	records []servicenow.Record
	at      checkpoint.Position
}

// scanInParallel has a listing of keys, which is many times cheaper than fetching rows, run ahead and cut the backlog
// into stretches. Those are fetched side by side and delivered in order.
func (s *Source) scanInParallel(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	ctx, cancel := context.WithCancel(servicenow.WithPriority(ctx, servicenow.PriorityLate))
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	// With the one being delivered, this bounds the stretches under way.
	stretches := make(chan *stretch, s.instance.Parallelism-1)
	start := func(part Read) error {
		next := &stretch{pages: make(chan fetched, 1), room: &permit{pool: s.instance.Memory.bulk, pinned: true}}
		if err := wait.Send(ctx, stretches, next); err != nil {
			return err
		}
		// Taken in order, so that a later stretch never holds the room that the one being delivered waits for.
		if err := next.room.take(ctx, s.monitor, s.wholeSize.weight()); err != nil {
			close(next.pages)
			return err
		}
		group.Go(func() error {
			defer close(next.pages)
			err := s.Scan(next.room.in(ctx), part, func(records []servicenow.Record, at checkpoint.Position) error {
				return wait.Send(ctx, next.pages, fetched{records, at})
			})
			next.complete = err == nil
			return err
		})
		return nil
	}
	group.Go(func() error {
		defer close(stretches)
		return s.cutIntoStretches(ctx, r, start)
	})

	// Even after a failure every stretch is taken from the channel, to give its room back.
	var failure error
	delivering := true
	for next := range stretches {
		for page := range next.pages {
			if !delivering {
				continue
			}
			if failure = each(page.records, page.at); failure != nil {
				delivering = false
				cancel()
			}
		}
		delivering = delivering && next.complete
		next.room.unpin()
	}
	if err := group.Wait(); failure == nil {
		return err
	}
	return failure
}

func (s *Source) cutIntoStretches(ctx context.Context, r Read, start func(Read) error) error {
	r.Long, r.impatient = true, true
	listing := r.keysOnly()
	listing.Provisional = true
	err := s.Scan(ctx, listing, func(keys []servicenow.Record, at checkpoint.Position) error {
		for len(keys) > 0 {
			n, part := min(len(keys), s.PageSize()), r
			last := &keys[n-1]
			keys = keys[n:]
			switch {
			case len(keys) == 0:
				part.Until = at
			case servicenow.CheckValue(last.ID) == nil && keys[0].ID != last.ID:
				part.Until = r.PositionOf(last)
			default:
				continue
			}
			r.After = part.Until
			if err := start(part); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.Long = false
	return start(r)
}
