package capture

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// poller says when each part of a run works. Rows and deletes take turns in its goroutine; snapshots have their own.
type poller struct {
	table     *TableConfig
	export    bool
	access    access
	audit     *tail.Audit
	snapshots *snapshots
	quiet     *quietTimes
	// rows is nil under FullRefresh, and deletes while they are off.
	rows    *tail.Rows
	deletes *tail.Deletes

	probed   scan.Probed
	probedAt servicenow.Stamp
	// polledAt is the second in which the rows' last poll began, and pollDue is when the next one does.
	polledAt servicenow.Stamp
	pollDue  time.Time
	// refreshedAt is when the last full refresh began, and refreshed says that this run has one.
	refreshedAt servicenow.Stamp
	refreshed   bool
	// clockBehind keeps that from being reported at every poll.
	clockBehind bool
}

// run goes on until ctx ends or a part fails, unless this is an export.
func (p *poller) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		polling := p.access.source.Instance().Memory.ForPolls(ctx)
		goal := exportGoal{target: p.access.source.Now() + 1}
		for {
			auditChanged := p.audit.Changed()
			// An empty table keeps its snapshots for later, in case its rows were only hidden by a missing role.
			if p.probed.Proof >= scan.IDsProven {
				p.snapshots.startWaiting(ctx, group)
			} else if p.probed.Proof == scan.NothingToRead {
				if err := p.snapshots.dropResends(ctx); err != nil {
					return err
				}
			}
			copying := p.isCopying()
			if p.export && goal.copying && !copying {
				p.pollDue = time.Now()
			}
			polled, err := p.work(polling)
			if err != nil {
				return err
			}
			if p.export && p.deletes != nil && p.deletes.Failure() != nil {
				return p.deletes.Failure()
			}
			if p.export && goal.isMetBy(p.round(copying, polled)) {
				return nil
			}
			if err := p.sleep(ctx, auditChanged); err != nil {
				return err
			}
		}
	})
	return group.Wait()
}

func (p *poller) round(wasCopying, polled bool) exportRound {
	now := p.access.source.Now()
	round := exportRound{
		now: now, copying: wasCopying || p.isCopying(), polled: polled, polledAt: p.polledAt, proof: p.probed.Proof,
		sawEverything: p.rows == nil || p.rows.SawEverything(), deletesReached: now,
	}
	if p.deletes != nil {
		round.deletesReached = p.deletes.Reached()
	}
	return round
}

func (p *poller) isCopying() bool {
	running, waiting := p.snapshots.count()
	return running > 0 || (waiting > 0 && p.probed.Proof >= scan.IDsProven)
}

func (p *poller) work(ctx context.Context) (polled bool, err error) {
	polled = !time.Now().Before(p.pollDue)
	if err := p.pollIfDue(ctx); err != nil || p.deletes == nil {
		return polled, err
	}
	err = p.deletes.Poll(ctx, func() error { return p.pollIfDue(ctx) })
	p.quiet.setDeletes(p.deletes.EmptyAsOf())
	return polled, err
}

func (p *poller) sleep(ctx context.Context, auditChanged <-chan struct{}) error {
	if p.deletes == nil {
		auditChanged = nil
	}
	if _, waiting := p.snapshots.count(); waiting > 0 && p.probed.Proof >= scan.IDsProven {
		return ctx.Err()
	}
	if time.Until(p.pollDue) > p.table.PollInterval {
		defer p.access.monitor.Waiting(health.OnPace)()
	}
	select {
	case <-time.After(time.Until(p.pollDue)):
	case <-auditChanged:
	case <-p.snapshots.changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (p *poller) pollIfDue(ctx context.Context) (err error) {
	src := p.access.source
	began, now := time.Now(), src.Now()
	if began.Before(p.pollDue) {
		return nil
	}
	p.probedAt = min(p.probedAt, now)
	unproven := p.probed.Proof < p.access.prober.Needed() && !p.pollDue.IsZero()
	if unproven || now >= p.probedAt+scan.ProbeInterval(src.Instance().Window, p.table.PollInterval) {
		if p.probed, err = p.access.probe(ctx); err != nil {
			return err
		}
		p.probedAt = now
	}
	if err := p.refreshIfDue(ctx, now); err != nil {
		return err
	}
	switch proof := p.probed.Proof; {
	case p.rows != nil && proof == scan.StampsProven:
		p.checkClock(now)
		if err := p.rows.Poll(ctx); err != nil {
			return err
		}
	case proof == scan.NothingToRead, p.rows != nil && proof == scan.IDsProven:
		p.quiet.setRows(src.Now())
	}

	interval := p.table.PollInterval * time.Duration(max(1, p.probed.HiddenPages))
	if p.export && !p.isCopying() {
		interval = 0
	}
	p.polledAt, p.pollDue = now, tail.NextPoll(src, began, now, interval)
	return nil
}

// refreshIfDue counts from the start of the last refresh. An export makes one.
func (p *poller) refreshIfDue(ctx context.Context, now servicenow.Stamp) error {
	due := p.table.FullRefresh > 0 && now >= p.refreshedAt+servicenow.Seconds(p.table.FullRefresh)
	if !due || (p.export && p.refreshed) || p.snapshots.phase() == health.Backfilling {
		return nil
	}
	p.refreshedAt, p.refreshed = now, true
	return p.snapshots.add(ctx, checkpoint.Snapshot{Selection: checkpoint.Selection{From: servicenow.Beginning, Cut: now}})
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
