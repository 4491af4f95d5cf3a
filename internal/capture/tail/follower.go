// Package tail follows what changes in a table: Rows its inserts and updates, and Deletes what the one Audit of a reader
// has for it.
//
// A change can become visible after others that are stamped later, up to a window. So a follower reads each stretch of
// time once when it is new, and lists it again at growing ages until it has settled.
package tail

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// feed is what a follower reads: a table's rows, or the delete audit.
type feed interface {
	// sweep takes in the rows of a span, and records the mark that reached gives for the end of each page.
	sweep(ctx context.Context, s scan.Span, reached func(checkpoint.Position) emit.Mark) error
	// relist looks over a span that has been swept for rows that were not there then, calling paused between pages.
	relist(ctx context.Context, s scan.Span, final bool, paused func() error) error
	// isQuietSince reports whether sweeping again from a stamp would cost no more than re-listing.
	isQuietSince(servicenow.Stamp) bool
	// moved records a mark that was reached without a page.
	moved(context.Context, emit.Mark) error
}

// follower keeps up with a feed. A row can become visible after rows stamped later have been read, so each stretch of
// time is looked at again at growing ages. Only a look past the end of the window settles it.
type follower struct {
	feed     feed
	now      func() servicenow.Stamp
	window   servicenow.Stamp
	interval time.Duration
	economy  Economy

	position checkpoint.Position
	settled  servicenow.Stamp
	passes   []pass
	// finalDue is when the next look past the end of the window is made.
	finalDue servicenow.Stamp
	polledAt servicenow.Stamp
	// provisional says that the sweep under way need not prove its end, since a later pass will.
	provisional bool
}

// pass repeats every period, and looks back far enough to find each row that was up to lateness seconds late.
type pass struct {
	period, lateness servicenow.Stamp
	from, due        servicenow.Stamp
}

func newFollower(t feed, now func() servicenow.Stamp, window servicenow.Stamp, interval time.Duration, start checkpoint.Track) *follower {
	f := &follower{feed: t, now: now, window: window, interval: interval, position: start.Position, settled: start.Settled}
	// A row that is too late for one pass waits at most the next one's period, which is that lateness plus two polls.
	// The final pass does as well for rows that are late by three quarters of the window or more.
	poll := servicenow.Seconds(interval)
	for period, lateness := 2*poll, servicenow.Stamp(0); lateness < window*3/4; period *= 2 {
		lateness = 2*period - 2*poll
		f.passes = append(f.passes, pass{period: period, lateness: lateness, from: start.Settled})
	}
	return f
}

func (f *follower) mark() emit.Mark { return emit.Mark{Position: f.position, Settled: f.settled} }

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
	case f.position.ID == "" && f.feed.isQuietSince(earliest):
		// One request does for everything, which is what keeps an idle table cheap.
		err = f.sweep(ctx, checkpoint.Position{Stamp: earliest}, now, final)
	case behind:
		if err = f.feed.relist(ctx, f.swept(f.settled), true, func() error { return nil }); err == nil {
			err = f.sweep(ctx, f.position, now, true)
		}
	default:
		err = f.sweepAndRelist(ctx, from, now, final)
	}
	if err != nil {
		return err
	}
	for i := range due {
		due[i].from, due[i].due = now-due[i].lateness, now+due[i].period
	}
	if final {
		f.finalDue = now + max(f.window/2, 2*servicenow.Seconds(f.interval))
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

func (f *follower) earliest(from servicenow.Stamp, final bool) servicenow.Stamp {
	if final {
		return f.settled
	}
	return from
}

// duePasses includes the shorter passes that a due one covers.
func (f *follower) duePasses(now servicenow.Stamp) []pass {
	n := len(f.passes)
	for n > 0 && now < f.passes[n-1].due {
		n--
	}
	return f.passes[:n]
}

func (f *follower) swept(from servicenow.Stamp) scan.Span {
	return scan.Span{ByTime: true, After: checkpoint.Position{Stamp: from}, Until: f.position}
}

func (f *follower) sweepAndRelist(ctx context.Context, from, now servicenow.Stamp, final bool) error {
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
		if err := f.feed.relist(ctx, scan.Between(f.settled, horizon), true, keepUp); err != nil {
			return err
		}
		f.settle(horizon)
		if err := f.feed.moved(ctx, f.mark()); err != nil {
			return err
		}
		if again.After.Stamp < f.settled {
			again.After.Stamp = f.settled
		}
	}
	return f.feed.relist(ctx, again, false, keepUp)
}

// sweep moves the position up to the last closed second. With settling, nothing unsettled lies before from that has not just been
// looked at, so whatever it reads from past the window is settled at once.
func (f *follower) sweep(ctx context.Context, from checkpoint.Position, now servicenow.Stamp, settling bool) error {
	reached := func(at checkpoint.Position) emit.Mark {
		// An instance whose clock went back, or one answer with a wild Date, must not carry us into its future.
		if clock := f.now(); at.Stamp > clock {
			at = checkpoint.Position{Stamp: clock}
		}
		if at.Stamp >= f.position.Stamp && (at.ID != "" || at.Stamp > f.position.Stamp) {
			f.position = at
		}
		if settling {
			f.settle(min(at.Stamp, now-f.window))
		}
		return f.mark()
	}
	s := scan.Span{ByTime: true, After: from, Until: checkpoint.Position{Stamp: now}}
	if s.IsEmpty() {
		return nil
	}
	f.provisional = f.economy.Thrifty && (!settling || f.economy.Unproven)
	if err := f.feed.sweep(ctx, s, reached); err != nil {
		return err
	}
	return f.feed.moved(ctx, reached(s.Until))
}

func (f *follower) settle(before servicenow.Stamp) {
	if !f.economy.Unproven {
		f.settled = max(f.settled, min(before, f.now()-f.window))
	}
}

// NextPoll returns when to poll after one that began at a time, in the instance's second now. That is never within the
// same second, and later than the interval says where polls are slow.
func NextPoll(src *scan.Source, began time.Time, now servicenow.Stamp, interval time.Duration) time.Time {
	closes := min(time.Second, (now + 1).Time().Sub(src.Instance().Client.Now())) // The clock may have gone back.
	return time.Now().Add(max(max(interval, src.Spacing())-time.Since(began), closes))
}
