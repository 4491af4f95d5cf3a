package scan

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// ScanAhead is a Scan that catches up on a backlog in parallel. Listing keys is many times cheaper than fetching rows, so
// a listing runs ahead and cuts the backlog into stretches of a page. Those are fetched side by side and delivered in order.
func (s *Source) ScanAhead(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	c := s.Open(r)
	for s.instance.Parallelism == 1 || c.backlog <= s.PageSize() {
		records, err := c.Next(ctx)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := each(records, c.Position()); err != nil {
			return err
		}
	}

	type fetched struct {
		records []servicenow.Record
		at      checkpoint.Position
	}
	type stretch struct {
		pages chan fetched
		// complete is set before pages is closed.
		complete bool
	}
	// With the one being delivered, this bounds the stretches under way.
	stretches := make(chan *stretch, s.instance.Parallelism-1)
	group, ctx := errgroup.WithContext(ctx)
	start := func(part Read) error {
		next := &stretch{pages: make(chan fetched, 1)}
		if err := wait.Send(ctx, stretches, next); err != nil {
			return err
		}
		// Taken in order, so that a later stretch never holds the room that the one being delivered waits for.
		if err := s.instance.Pages.Acquire(ctx, 1); err != nil {
			close(next.pages)
			return err
		}
		group.Go(func() error {
			defer close(next.pages)
			defer s.instance.Pages.Release(1)
			err := s.Scan(ctx, part, func(records []servicenow.Record, at checkpoint.Position) error {
				return wait.Send(ctx, next.pages, fetched{records, at})
			})
			next.complete = err == nil
			return err
		})
		return nil
	}

	group.Go(func() error {
		defer close(stretches)
		rest := c.read
		rest.Long = true
		listing := rest
		listing.Whole, listing.Provisional = false, true
		err := s.Scan(ctx, listing, func(_ []servicenow.Record, at checkpoint.Position) error {
			part := rest
			part.Until, rest.After = at, at
			return start(part)
		})
		if err != nil {
			return err
		}
		rest.Long = false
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
