package scan

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// ScanAhead is a Scan that catches up on a backlog in parallel. After any failure it goes on alone, so that it holds no
// room while it waits, until a page has come again. It does the same while other tables' backlogs have all the room.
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
	// room is what it holds of the pool until it has been delivered.
	room int64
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
	pool, noRoom := s.instance.Memory.backlogs, false
	start := func(part Read) error {
		next := &stretch{pages: make(chan fetched, 1)}
		if err := wait.Send(ctx, stretches, next); err != nil {
			return err
		}
		room := pool.roomFor(s.wholeSize.weight())
		if noRoom = !pool.room.TryAcquire(room); noRoom {
			close(next.pages)
			return errInterrupted
		}
		next.room = room
		group.Go(func() error {
			defer close(next.pages)
			err := s.Scan(withoutPermit(ctx), part, func(records []servicenow.Record, at checkpoint.Position) error {
				return wait.Send(ctx, next.pages, fetched{records, at})
			})
			next.complete = err == nil
			return err
		})
		return nil
	}
	group.Go(func() error {
		defer close(stretches)
		if err := s.cutIntoStretches(ctx, r, start); !noRoom {
			return err
		}
		return nil // The stretches that have begun are still delivered.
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
		pool.room.Release(next.room)
	}
	failure = cmp.Or(failure, group.Wait())
	if failure == nil && noRoom {
		return errInterrupted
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
