package capture

import (
	"context"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxSharePages bounds the offset that finds where to split a range; a deep one is slow for the database.
const maxSharePages = 100

// share cuts p down to a fair share of what is left, and queues the rest for the other workers. It splits at ids that
// the instance names, which is even however the ids cluster, and needs no knowledge of the instance's collation.
func (b *backfill) share(ctx context.Context, p *part) {
	workers, pageSize := b.shared.BackfillParallelism, b.src.fullSize.limit()
	if p.restPages--; p.restPages > 0 || workers == 1 {
		return
	}
	fair, queued := b.fairShare()
	if queued {
		return
	}
	if p.left == unknownLeft {
		left := b.src.peek(ctx, b.readOf(p.Range), 0, true).count
		if left < 0 {
			left = workers * maxSharePages * pageSize // A count that fails was probably too large.
		}
		b.setLeft(p, left)
		fair, _ = b.fairShare()
	}
	smallest := max(1, pageSize/2)
	fair = max(fair, smallest)
	for range workers - 1 {
		rows := min(p.left-fair, fair, maxSharePages*pageSize)
		if rows < smallest {
			return
		}
		r := b.readOf(p.Range)
		found := b.src.peek(ctx, r, rows-1, false).records
		if len(found) == 0 || servicenow.CheckValue(found[0].id) != nil {
			b.setLeft(p, unknownLeft)
			p.restPages = 4
			return
		}
		b.update(ctx, func() {
			start := p.splitAt(r.positionOf(&found[0]), rows)
			p.left -= rows
			b.parts, b.waiting = append(b.parts, start), append(b.waiting, start)
		})
	}
}

func (b *backfill) fairShare() (rows int, queued bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.parts {
		rows += max(0, p.left)
	}
	return rows / b.shared.BackfillParallelism, len(b.waiting) > 0
}

func (b *backfill) setLeft(p *part, rows int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	p.left = rows
}
