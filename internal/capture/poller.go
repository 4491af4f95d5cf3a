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
	cadence   *cadence
	// rows is nil under FullRefresh, and deletes while they are off.
	rows    *tail.Rows
	deletes *tail.Deletes

	probed   scan.Probed
	probedAt servicenow.Stamp
	// reprobed says that the latest probe is not the run's first.
	reprobed bool
	// polledAt is the second in which the rows' last poll began, and pollDue is when the next one does.
	polledAt servicenow.Stamp
	pollDue  time.Time
	// refreshedAt is when the last full refresh began, and refreshed says that this run has one.
	refreshedAt servicenow.Stamp
	refreshed   bool
	// listing says that this run has begun to list the table's members.
	listing bool
	// clockBehind keeps that from being reported at every poll.
	clockBehind bool
}

// run goes on until ctx ends or a part fails, unless this is an export.
func (p *poller) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	err := p.loop(ctx, group) // Not in the group, which would cost each table a second deep stack.
	group.Go(func() error { return err })
	return group.Wait()
}

// loop starts the snapshots in the group.
func (p *poller) loop(ctx context.Context, group *errgroup.Group) error {
	polling := p.access.source.Instance().Memory.ForPolls(ctx, p.table.Priority)
	goal := exportGoal{target: p.access.source.Now() + 1}
	for {
		auditChanged := p.audit.Changed()
		// An empty table keeps its snapshots for later, in case its rows were only hidden by a missing role.
		if p.probed.Proof >= scan.IDsProven {
			p.snapshots.startWaiting(ctx, group)
			p.startListing(ctx, group)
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
}

func (p *poller) startListing(ctx context.Context, group *errgroup.Group) {
	if !p.listing && p.rows != nil && p.rows.NeedsMembers() {
		p.listing = true
		group.Go(func() error { return p.rows.ListMembers(ctx) })
	}
}

func (p *poller) round(wasCopying, polled bool) exportRound {
	now := p.access.source.Now()
	round := exportRound{
		now: now, copying: wasCopying || p.isCopying(), polled: polled, polledAt: p.polledAt, proof: p.probed.Proof,
		sawEverything: p.rows == nil || p.rows.SawEverything(), deletesReached: now,
		awaitsDepartures: p.rows != nil && p.rows.AwaitsDepartures(),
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
	if err := p.pollIfDue(ctx); err != nil || p.deletes == nil || (!polled && !p.followsAuditAtOnce()) {
		return polled, err
	}
	err = p.deletes.Poll(ctx, func() error { return p.pollIfDue(ctx) })
	p.quiet.setDeletes(p.deletes.EmptyAsOf())
	return polled, err
}

// followsAuditAtOnce is false while the budget is short. Deletes then wait for the table's poll, and share their look-ups.
func (p *poller) followsAuditAtOnce() bool {
	return p.deletes != nil && (!p.cadence.short || p.export || p.deletes.IsBehind())
}

func (p *poller) sleep(ctx context.Context, auditChanged <-chan struct{}) error {
	if !p.followsAuditAtOnce() {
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
	economy := tail.Economy{Thrifty: p.cadence.isThrifty(), Unproven: now >= p.probedAt+p.probeInterval()}
	if unproven || (economy.Unproven && !p.mayPutOffProbe(now)) {
		if p.probed, err = p.access.probe(ctx); err != nil {
			return err
		}
		p.probedAt, p.reprobed, economy.Unproven = now, true, false
	}
	if err := p.refreshIfDue(ctx, now); err != nil {
		return err
	}
	changed := false
	switch proof := p.probed.Proof; {
	case p.rows != nil && proof == scan.StampsProven:
		p.checkClock(now)
		if changed, err = p.rows.PollWith(ctx, economy); err != nil {
			return err
		}
	case proof == scan.NothingToRead, p.rows != nil && proof == scan.IDsProven:
		p.quiet.setRows(src.Now())
		if p.rows != nil && proof == scan.NothingToRead {
			if err := p.rows.PollEmpty(ctx); err != nil {
				return err
			}
		}
	}

	interval := p.cadence.next(changed, p.table.PollInterval*time.Duration(p.probed.HiddenPages))
	if p.export && !p.isCopying() {
		interval = 0
	}
	p.polledAt, p.pollDue = now, tail.NextPoll(src, began, now, interval)
	return nil
}

func (p *poller) probeInterval() servicenow.Stamp {
	return scan.ProbeInterval(p.access.source.Instance().Window, p.table.PollInterval)
}

// mayPutOffProbe keeps a table that has been slowed from spending most of its requests on probes. Nothing settles
// meanwhile, which is cheap only while few rows change.
func (p *poller) mayPutOffProbe(now servicenow.Stamp) bool {
	patience := servicenow.Seconds(p.cadence.probePatience(p.reprobed))
	return p.cadence.isThrifty() && now < p.probedAt+patience && (p.rows == nil || p.rows.HasFewUnsettled())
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
