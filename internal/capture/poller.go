package capture

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/snapshot"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// poller says when each part of a run works.
type poller struct {
	table    *TableConfig
	export   bool
	access   access
	emitter  *emit.Emitter
	outbox   *emit.Outbox
	sawEmpty func()
	// rows is nil under FullRefresh, and deletes while they are off.
	rows    *tail.Rows
	deletes *tail.Deletes

	probed scan.Probed
	// backfill is waiting to be copied, or nil.
	backfill *checkpoint.Backfill
	// refreshedAt is when the last full refresh began, and refreshed says that this run made it.
	refreshedAt servicenow.Stamp
	refreshed   bool
	// clockBehind keeps that from being reported at every poll.
	clockBehind bool
}

func (p *poller) phase() health.Phase {
	if p.backfill != nil {
		return health.Backfilling
	}
	return health.Following
}

// pollUntilCaughtUp goes on until ctx ends, unless this is an export.
func (p *poller) pollUntilCaughtUp(ctx context.Context) (err error) {
	src := p.access.source
	// Anything written before the run began is stamped earlier than this.
	target := src.Now() + 1
	probedAt, probeInterval := src.Now(), scan.ProbeInterval(src.Instance().Window, p.table.PollInterval)
	for first := true; ; first = false {
		began, now := time.Now(), src.Now()
		target, probedAt = min(target, now+1), min(probedAt, now)
		if !first && (p.probed.Proof < p.access.prober.Needed() || now >= probedAt+probeInterval) {
			if p.probed, err = p.access.probe(ctx); err != nil {
				return err
			}
			probedAt = now
		}
		if err := p.poll(ctx, now); err != nil {
			return err
		}

		interval := p.table.PollInterval * time.Duration(max(1, p.probed.HiddenPages))
		if p.export {
			// Each answer pulls a clock that stands still back from the target.
			if now >= target && p.probed.Proof != scan.Inconclusive && (p.deletes == nil || p.deletes.HasReached(min(target, src.Now()))) {
				return nil
			}
			interval = 0
		}
		// Only closed seconds are read, so there is nothing new before the next one closes.
		closes := min(time.Second, (now + 1).Time().Sub(src.Instance().Client.Now())) // The clock may have gone back.
		if err := wait.Sleep(ctx, max(interval-time.Since(began), closes)); err != nil {
			return err
		}
	}
}

func (p *poller) poll(ctx context.Context, now servicenow.Stamp) error {
	if p.backfill == nil && p.refreshDue(now) {
		p.backfill = &checkpoint.Backfill{From: servicenow.Beginning, Cut: now}
	}
	// An empty table keeps its backfill for later, in case its rows were only hidden by a missing role.
	if p.backfill != nil && p.probed.Proof >= scan.IDsProven {
		if err := p.copyBackfill(ctx); err != nil {
			return err
		}
	}
	switch proof := p.probed.Proof; {
	case p.rows != nil && proof == scan.StampsProven:
		p.checkClock(now)
		if err := p.rows.Poll(ctx); err != nil {
			return err
		}
	case proof == scan.NothingToRead, p.rows != nil && proof == scan.IDsProven:
		p.sawEmpty()
	}
	if p.deletes != nil {
		return p.deletes.Poll(ctx)
	}
	return nil
}

func (p *poller) copyBackfill(ctx context.Context) error {
	p.access.monitor.Enter(health.Backfilling, nil)
	parts := snapshot.Config{Source: p.access.source, Emitter: p.emitter, Outbox: p.outbox, Monitor: p.access.monitor}
	if err := snapshot.Copy(ctx, parts, *p.backfill); err != nil {
		return err
	}
	p.refreshedAt, p.refreshed, p.backfill = p.backfill.Cut, true, nil
	p.access.monitor.Enter(health.Following, nil)
	return nil
}

// refreshDue counts from the start of the last refresh. An export makes one.
func (p *poller) refreshDue(now servicenow.Stamp) bool {
	if p.table.FullRefresh == 0 || (p.export && p.refreshed) {
		return false
	}
	return now >= p.refreshedAt+servicenow.Seconds(p.table.FullRefresh)
}

// checkClock reports an instance whose time is before the settled mark, where the tail never looks again.
func (p *poller) checkClock(now servicenow.Stamp) {
	const slack = 2 // seconds, for nodes that disagree
	settled := p.rows.Settled()
	behind := settled > max(now+slack, p.table.Start.stamp(now))
	if behind && !p.clockBehind {
		p.access.monitor.Reportf(health.Error, "the instance's clock has gone back: it says %v, and the table has been read up to %v. "+
			"Changes stamped between the two are not sent; `snconnect checkpoint reset` moves the position back, or "+
			"`snconnect verify --repair` finds them", now, settled)
	}
	p.clockBehind = behind
}
