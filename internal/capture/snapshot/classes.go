package snapshot

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// copyByClass is copy for a table whose rows come from their own classes. It takes a roster of keys at a time.
func (c *copier) copyByClass(ctx context.Context, p *part, now load) (err error) {
	read := c.selection.readOf(p.Range)
	keys := c.src.OpenKeys(read)
	for !keys.Done() {
		// A roster is many pages long, so even the first waits for the split. One that was begun is finished as it was.
		if read.After = p.After; p.Sent == nil && !read.IsEmpty() {
			c.splitter.split(ctx, p, now)
		}
		keys.Seek(p.After)
		if now, err = c.copyRoster(ctx, keys, p); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyRoster(ctx context.Context, keys *scan.Cursor, p *part) (load, error) {
	roster, err := c.src.ListRoster(ctx, keys, p.Sent)
	if err != nil {
		return load{}, err
	}
	defer roster.Close()
	unsent := roster.Passed()
	for roster.Left() > 0 {
		page, closePage := c.emitter.OpenPage(c.selection.future)
		err := roster.Next(ctx, func(rows []servicenow.Record, reached *checkpoint.ClassMark) error {
			read := len(rows)
			_, err := c.emit(ctx, page, rows, func() {
				c.ranges.advanceByClass(p, reached, read)
				unsent -= read
			})
			return err
		})
		closePage()
		if err != nil && !errors.Is(err, emit.ErrReadAgain) {
			return load{}, err
		}
	}
	return c.emit(ctx, nil, nil, func() { c.ranges.advance(p, keys.Position(), 0, max(0, unsent), keys.Done()) })
}

// advanceByClass notes rows of p that were sent without moving its position.
func (r *ranges) advanceByClass(p *part, reached *checkpoint.ClassMark, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.Sent, p.left = reached, p.left-rows
	r.totals.Rows += rows
}
