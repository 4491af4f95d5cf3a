package capture

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// probeInterval spaces the repeats of the probe, which notice rights that were taken away: under some settings a denied
// query looks exactly like a quiet table.
func probeInterval(window Stamp, poll time.Duration) Stamp { return max(window/2, 60*seconds(poll)) }

// read polls the table until ctx ends, or until it has caught up if that is all that is wanted.
func (s *session) read(ctx context.Context) error {
	// Anything written before the session opened is stamped earlier than this.
	target := s.now() + 1
	probedAt := s.now()
	for first := true; ; first = false {
		began, now := time.Now(), s.now()
		target, probedAt = min(target, now+1), min(probedAt, now)
		if !first && (s.proof < s.prober.needed() || now >= probedAt+probeInterval(s.window, s.conf.PollInterval)) {
			var err error
			if s.proof, err = s.prober.probe(ctx); err != nil {
				return err
			}
			probedAt = now
		}
		if err := s.poll(ctx, now); err != nil {
			return err
		}

		interval := s.conf.PollInterval * time.Duration(max(1, s.prober.hiddenPages))
		if s.shared.StopWhenCaughtUp {
			// Each answer pulls a clock that stands still back from the target.
			if now >= target && s.proof != inconclusive && (s.deletes == nil || s.deletes.caughtUp(min(target, s.now()))) {
				return nil
			}
			interval = 0
		}
		// Only closed seconds are read, so there is nothing new before the next one closes.
		closes := min(time.Second, (now + 1).Time().Sub(s.shared.Client.Now())) // The clock may have gone back.
		if err := wait.Sleep(ctx, max(interval-time.Since(began), closes)); err != nil {
			return err
		}
	}
}

func (s *session) poll(ctx context.Context, now Stamp) error {
	if s.conf.FullRefresh > 0 && s.state.Backfill == nil && s.refreshDue(now) {
		s.state.Backfill = &Backfill{From: Beginning, Cut: now}
	}
	// An empty table keeps its backfill for later, in case its rows were only hidden by a missing role.
	if s.state.Backfill != nil && s.proof >= idsProven {
		s.status.set(Backfilling, nil)
		if err := runBackfill(ctx, s); err != nil {
			return err
		}
		s.status.set(Following, nil)
	}
	switch {
	case s.rows != nil && s.proof == stampsProven:
		s.checkClock(now)
		if err := s.rows.follower.poll(ctx); err != nil {
			return err
		}
	case s.proof == nothingToRead, s.rows != nil && s.proof == idsProven:
		s.status.sawEmpty()
	}
	if s.deletes != nil {
		return s.deletes.poll(ctx)
	}
	return nil
}

// checkClock reports an instance whose time is before the settled mark, where the tail never looks again.
func (s *session) checkClock(now Stamp) {
	const slack = 2 // seconds, for nodes that disagree
	settled := s.rows.follower.settled
	behind := settled > max(now+slack, s.conf.Start.stamp(now))
	if behind && !s.clockBehind {
		s.status.errorf("the instance's clock has gone back: it says %v, and the table has been read up to %v. Changes stamped between the "+
			"two are not sent; `snconnect checkpoint reset` moves the position back, or `snconnect verify --repair` finds them", now, settled)
	}
	s.clockBehind = behind
}

// refreshDue counts from the start of the last refresh, which is where the position stands. An export makes one.
func (s *session) refreshDue(now Stamp) bool {
	if s.shared.StopWhenCaughtUp && s.refreshed {
		return false
	}
	return now >= s.state.Rows.Position.Stamp+seconds(s.conf.FullRefresh)
}
