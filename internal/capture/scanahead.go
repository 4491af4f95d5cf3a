package capture

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// scanAhead is a scan that catches up on a backlog in parallel. Listing keys is many times cheaper than fetching rows, so
// a listing runs ahead and cuts the backlog into stretches of a page. Those are fetched side by side and delivered in order.
func (s *session) scanAhead(ctx context.Context, r read, each func([]record, Position) error) error {
	c := s.src.open(r)
	for s.shared.BackfillParallelism == 1 || c.backlog <= s.src.fullSize.limit() {
		records, err := c.next(ctx)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := each(records, c.after); err != nil {
			return err
		}
	}

	type fetched struct {
		records []record
		at      Position
	}
	type stretch struct {
		pages chan fetched
		// complete is set before pages is closed.
		complete bool
	}
	// With the one being delivered, this bounds the stretches under way.
	stretches := make(chan *stretch, s.shared.BackfillParallelism-1)
	group, ctx := errgroup.WithContext(ctx)
	start := func(part read) error {
		next := &stretch{pages: make(chan fetched, 1)}
		if err := sendOn(ctx, stretches, next); err != nil {
			return err
		}
		// Taken in order, so that a later stretch never holds the room that the one being delivered waits for.
		if err := s.reader.pages.Acquire(ctx, 1); err != nil {
			close(next.pages)
			return err
		}
		group.Go(func() error {
			defer close(next.pages)
			defer s.reader.pages.Release(1)
			err := s.src.scan(ctx, part, func(records []record, at Position) error { return sendOn(ctx, next.pages, fetched{records, at}) })
			next.complete = err == nil
			return err
		})
		return nil
	}

	group.Go(func() error {
		defer close(stretches)
		rest := c.read
		rest.long = true
		listing := rest
		listing.full, listing.provisional = false, true
		err := s.src.scan(ctx, listing, func(_ []record, at Position) error {
			part := rest
			part.until, rest.after = at, at
			return start(part)
		})
		if err != nil {
			return err
		}
		rest.long = false
		return start(rest)
	})
	group.Go(func() error {
		for next := range stretches {
			for page := range next.pages {
				if err := each(page.records, page.at); err != nil {
					return err
				}
			}
			if !next.complete {
				return nil // Its own error is the group's.
			}
		}
		return nil
	})
	return group.Wait()
}

func sendOn[T any](ctx context.Context, channel chan<- T, value T) error {
	select {
	case channel <- value:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
