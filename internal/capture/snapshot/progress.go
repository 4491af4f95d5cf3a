package snapshot

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
)

const progressInterval = 5 * time.Second

// progress reports how a snapshot is going.
type progress struct {
	monitor *health.Monitor
	// name is what the log calls it.
	name              string
	began, reportedAt time.Time
	rowsBefore        int
	announced         bool
}

func startProgress(monitor *health.Monitor, s checkpoint.Snapshot) *progress {
	name := "backfill"
	if s.ID != "" {
		name = "resend " + s.ID
	}
	return &progress{monitor: monitor, name: name, began: time.Now(), reportedAt: time.Now(), rowsBefore: s.Rows}
}

func (p *progress) rate(s *checkpoint.Snapshot) float64 {
	return float64(s.Rows-p.rowsBefore) / max(time.Since(p.began), time.Millisecond).Seconds()
}

func (p *progress) report(s *checkpoint.Snapshot) {
	if s.Total > 0 && !p.announced {
		p.announced = true
		p.monitor.Reportf(health.Info, "%s of about %s rows started", p.name, commas(max(0, s.Total-p.rowsBefore)))
	}
	rate := p.rate(s)
	if time.Since(p.reportedAt) < progressInterval || rate == 0 {
		return
	}
	p.reportedAt = time.Now()
	if s.Total == 0 {
		p.monitor.Reportf(health.Info, "%s at %s rows, %.0f rows/s; the rest has not been counted", p.name, commas(s.Rows), rate)
		return
	}
	left := time.Duration(float64(max(0, s.Total-s.Rows))/rate) * time.Second
	p.monitor.Reportf(health.Info, "%s at %s rows, %.0f rows/s, %.0f%% done, about %v left", p.name, commas(s.Rows), rate, 100*s.Share(), left)
}

func (p *progress) finish(s *checkpoint.Snapshot) {
	p.monitor.Reportf(health.Info, "%s complete: %s rows, %.0f rows/s, 100%% done in %v",
		p.name, commas(s.Rows), p.rate(s), time.Since(p.began).Round(time.Millisecond))
}

func commas(n int) string { return humanize.Comma(int64(n)) }
