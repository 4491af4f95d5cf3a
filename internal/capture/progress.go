package capture

import (
	"time"

	"github.com/dustin/go-humanize"
)

const progressInterval = 5 * time.Second

// Share is how much of a backfill is done, from 0 to 1. Total includes rows that ACLs hide, so it may finish early.
func (b *Backfill) Share() float64 {
	switch {
	case b == nil:
		return 1
	case b.Total == 0:
		return 0
	}
	return min(0.99, float64(b.Rows)/float64(b.Total))
}

// progress logs how a backfill is going.
type progress struct {
	status            *tableStatus
	began, reportedAt time.Time
	rowsBefore        int
}

func startProgress(status *tableStatus, b Backfill) progress {
	if b.Total > 0 {
		status.infof("backfill of about %s rows started", humanize.Comma(int64(max(0, b.Total-b.Rows))))
	}
	return progress{status: status, began: time.Now(), reportedAt: time.Now(), rowsBefore: b.Rows}
}

func (p *progress) rate(b Backfill) float64 {
	return float64(b.Rows-p.rowsBefore) / max(time.Since(p.began), time.Millisecond).Seconds()
}

func (p *progress) report(b Backfill) {
	rate := p.rate(b)
	if time.Since(p.reportedAt) < progressInterval || rate == 0 {
		return
	}
	p.reportedAt = time.Now()
	if b.Total == 0 {
		p.status.infof("backfill at %s rows, %.0f rows/s; the instance could not count the rest", humanize.Comma(int64(b.Rows)), rate)
		return
	}
	left := time.Duration(float64(max(0, b.Total-b.Rows))/rate) * time.Second
	p.status.infof("backfill at %s rows, %.0f rows/s, %.0f%% done, about %v left", humanize.Comma(int64(b.Rows)), rate, 100*b.Share(), left)
}

func (p *progress) finish(b Backfill) {
	p.status.infof("backfill complete: %s rows, %.0f rows/s, 100%% done in %v",
		humanize.Comma(int64(b.Rows)), p.rate(b), time.Since(p.began).Round(time.Millisecond))
}
