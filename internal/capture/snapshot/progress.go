package snapshot

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
)

const progressInterval = 5 * time.Second

// progress reports how a backfill is going.
type progress struct {
	monitor           *health.Monitor
	began, reportedAt time.Time
	rowsBefore        int
}

func startProgress(monitor *health.Monitor, b checkpoint.Backfill) *progress {
	if b.Total > 0 {
		monitor.Reportf(health.Info, "backfill of about %s rows started", commas(max(0, b.Total-b.Rows)))
	}
	return &progress{monitor: monitor, began: time.Now(), reportedAt: time.Now(), rowsBefore: b.Rows}
}

func (p *progress) rate(b *checkpoint.Backfill) float64 {
	return float64(b.Rows-p.rowsBefore) / max(time.Since(p.began), time.Millisecond).Seconds()
}

func (p *progress) report(b *checkpoint.Backfill) {
	rate := p.rate(b)
	if time.Since(p.reportedAt) < progressInterval || rate == 0 {
		return
	}
	p.reportedAt = time.Now()
	if b.Total == 0 {
		p.monitor.Reportf(health.Info, "backfill at %s rows, %.0f rows/s; the instance could not count the rest", commas(b.Rows), rate)
		return
	}
	left := time.Duration(float64(max(0, b.Total-b.Rows))/rate) * time.Second
	p.monitor.Reportf(health.Info, "backfill at %s rows, %.0f rows/s, %.0f%% done, about %v left", commas(b.Rows), rate, 100*b.Share(), left)
}

func (p *progress) finish(b *checkpoint.Backfill) {
	p.monitor.Reportf(health.Info, "backfill complete: %s rows, %.0f rows/s, 100%% done in %v",
		commas(b.Rows), p.rate(b), time.Since(p.began).Round(time.Millisecond))
}

func commas(n int) string { return humanize.Comma(int64(n)) }
