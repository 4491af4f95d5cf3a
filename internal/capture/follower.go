package capture

import (
	"context"
	"time"
)

// trail is what a follower reads: a table's rows, or the delete audit.
type trail interface {
	// sweep takes in the rows of a span, calling reached with the position after each page.
	sweep(ctx context.Context, s span, reached func(Position)) error
	// relist looks over a span that has been swept for rows that were not there then, calling paused between pages.
	relist(ctx context.Context, s span, final bool, paused func() error) error
	// isQuietSince reports whether sweeping again from a stamp would cost no more than re-listing.
	isQuietSince(Stamp) bool
	// moved reports that the follower's position or settled mark has changed.
	moved()
}

// follower keeps up with a trail. A row can become visible after rows stamped later have been read, so each stretch of
// time is looked at again at growing ages. Only a look past the end of the window settles it.
type follower struct {
	trail    trail
	now      func() Stamp
	window   Stamp
	interval time.Duration

	position Position
	settled  Stamp
	passes   []pass
	finalDue Stamp
	polledAt Stamp
}

// pass repeats every period, and looks back far enough to find each row that was up to reach seconds late.
type pass struct {
	period, reach Stamp
	from, due     Stamp
}

func newFollower(t trail, now func() Stamp, window Stamp, interval time.Duration, start Track) *follower {
	f := &follower{trail: t, now: now, window: window, interval: interval, position: start.Position, settled: start.Settled}
	// A row that is too late for one pass waits at most the next one's period, which is that lateness plus two polls.
	// The final pass does as well for rows that are late by three quarters of the window or more.
	poll := seconds(interval)
	for period, reach := 2*poll, Stamp(0); reach < window*3/4; period *= 2 {
		reach = 2*period - 2*poll
		f.passes = append(f.passes, pass{period: period, reach: reach, from: start.Settled})
	}
	return f
}

func (f *follower) poll(ctx context.Context) error {
	now := f.now()
	if now < f.polledAt {
		f.reschedule()
	}
	f.polledAt = now
	horizon := now - f.window
	behind := f.position.Stamp < horizon
	final := behind || (now >= f.finalDue && f.settled < horizon)

	from, due := f.position.Stamp, f.duePasses(now)
	if len(due) > 0 {
		from = min(from, max(f.settled, due[len(due)-1].from))
	}
	var err error
	switch earliest := f.earliest(from, final); {
	case f.position.ID == "" && f.trail.isQuietSince(earliest):
		// One request does for everything, which is what keeps an idle table cheap.
		err = f.sweep(ctx, Position{Stamp: earliest}, now, final)
	case behind:
		if err = f.trail.relist(ctx, f.swept(f.settled), true, func() error { return nil }); err == nil {
			err = f.sweep(ctx, f.position, now, true)
		}
	default:
		err = f.sweepAndRelist(ctx, from, now, final)
	}
	if err != nil {
		return err
	}
	for i := range due {
		due[i].from, due[i].due = now-due[i].reach, now+due[i].period
	}
	if final {
		f.finalDue = now + max(f.window/2, 2*seconds(f.interval))
	}
	return nil
}

// reschedule makes every pass due, since their times were set by a clock that has gone back.
func (f *follower) reschedule() {
	f.finalDue = 0
	for i := range f.passes {
		f.passes[i].from, f.passes[i].due = f.settled, 0
	}
}

func (f *follower) earliest(from Stamp, final bool) Stamp {
	if final {
		return f.settled
	}
	return from
}

// duePasses includes the shorter passes that a due one covers.
func (f *follower) duePasses(now Stamp) []pass {
	n := len(f.passes)
	for n > 0 && now < f.passes[n-1].due {
		n--
	}
	return f.passes[:n]
}

func (f *follower) swept(from Stamp) span {
	return span{byTime: true, after: Position{Stamp: from}, until: f.position}
}

func (f *follower) sweepAndRelist(ctx context.Context, from, now Stamp, final bool) error {
	again := f.swept(from)
	if err := f.sweep(ctx, f.position, now, false); err != nil {
		return err
	}
	// New changes do not wait for the re-listing of a bulk update.
	sweptAt := time.Now()
	keepUp := func() error {
		if time.Since(sweptAt) < f.interval {
			return nil
		}
		defer func() { sweptAt = time.Now() }()
		return f.sweep(ctx, f.position, f.now(), false)
	}
	if final {
		horizon := now - f.window
		if err := f.trail.relist(ctx, between(f.settled, horizon), true, keepUp); err != nil {
			return err
		}
		f.settle(horizon)
		f.trail.moved()
		if again.after.Stamp < f.settled {
			again.after.Stamp = f.settled
		}
	}
	return f.trail.relist(ctx, again, false, keepUp)
}

// sweep reads up to the last closed second. With settling, nothing unsettled lies before from that has not just been
// looked at, so whatever it reads from past the window is settled at once.
func (f *follower) sweep(ctx context.Context, from Position, now Stamp, settling bool) error {
	reached := func(at Position) {
		// An instance whose clock went back, or one answer with a wild Date, must not carry us into its future.
		if clock := f.now(); at.Stamp > clock {
			at = Position{Stamp: clock}
		}
		if at.Stamp >= f.position.Stamp && (at.ID != "" || at.Stamp > f.position.Stamp) {
			f.position = at
		}
		if settling {
			f.settle(min(at.Stamp, now-f.window))
		}
		f.trail.moved()
	}
	s := span{byTime: true, after: from, until: Position{Stamp: now}}
	if s.isEmpty() {
		return nil
	}
	if err := f.trail.sweep(ctx, s, reached); err != nil {
		return err
	}
	reached(s.until)
	return nil
}

func (f *follower) settle(before Stamp) {
	f.settled = max(f.settled, min(before, f.now()-f.window))
}
