package verify

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture"
)

// hiddenCount tells how many rows ACLs kept from a scan: those that the instance counts, less those that came.
//
// It leaves out the rows that change during the run, so that a busy table shows too few hidden ones rather than false ones.
type hiddenCount struct {
	table         *comparedTable
	rows          capture.Rows
	counted, seen int
}

func startHiddenCount(ctx context.Context, t *comparedTable) *hiddenCount {
	h := &hiddenCount{table: t, rows: t.window}
	if t.Table.FullRefresh == 0 && (h.rows.Before == nil || *h.rows.Before > t.began) {
		h.rows.Before = new(t.began + 1)
	}
	h.counted = t.Count(ctx, h.rows)
	return h
}

func (h *hiddenCount) saw(r row) {
	if h.rows.Before == nil || r.stamp < *h.rows.Before {
		h.seen++
	}
}

// finish returns -1 if the instance did not count.
func (h *hiddenCount) finish(ctx context.Context) int {
	if h.counted > h.seen {
		// Some may have changed or gone before the scan came to them.
		h.counted = min(h.counted, h.table.Count(ctx, h.rows))
	}
	if h.counted < 0 {
		return -1
	}
	return max(0, h.counted-h.seen)
}
