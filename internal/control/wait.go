package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	waitInterval = 500 * time.Millisecond
	// absencePatience is how long Wait goes on with no reader to be seen, which is enough for a restart or a failover.
	absencePatience = time.Minute
	// stallPatience is how long it goes on while a reader that has the resend gets no further, beyond late_commit_window.
	stallPatience = 15 * time.Minute
	// lookInterval is the longest that a reader takes over a row that is simply gone, and between its looks for any other.
	lookInterval = 30 * time.Second
	// goneLooks allow for a request that another command has overwritten, and that is stored again.
	goneLooks = 4
)

// The ways in which Wait ends without success.
var (
	ErrDropped   = errors.New("the reader has dropped the resend")
	ErrCancelled = errors.New("the resend was cancelled")
	// ErrNotMoving leaves the resend stored, to be carried out when it can be.
	ErrNotMoving = errors.New("the resend stays stored, but is not moving")
)

// Progress sums up the resends that are waited for.
type Progress struct {
	checkpoint.Tally
	// Total is about how many Rows there will be, or 0 while that is unknown.
	Total int
	// Missing counts the ids whose rows were not found, and that wait for another look.
	Missing int
	// HeldUntil is when those will have been dealt with. It is zero unless they have to wait out late_commit_window.
	HeldUntil time.Time
	// Taken says that a reader has begun.
	Taken bool
}

// Sent is how many rows were sent, as opposed to deleted or passed over.
func (p Progress) Sent() int { return p.Rows - p.Missing - p.Deleted - p.Hidden - p.Skipped }

// WhyHeld explains a HeldUntil that is set.
func (p Progress) WhyHeld() string {
	return fmt.Sprintf("the reader holds back %s until about %s UTC (late_commit_window), since a lagging replica could be what "+
		"lacks the row. It goes on even if this command is stopped", english.Plural(p.Missing, "delete", ""), p.HeldUntil.UTC().Format("15:04"))
}

// Wait returns nil once the output has acknowledged all that the requests stand for. It calls report after each look.
func (t *Table) Wait(ctx context.Context, requests []string, report func(Progress)) (Progress, error) {
	w := &waiter{requests: requests, window: t.source.Reader.LateCommitWindow, movedAt: time.Now(), seenAt: time.Now()}
	for {
		standing, err := t.Standing(ctx)
		if ctx.Err() != nil {
			return w.progress, ctx.Err()
		}
		over, err := w.judge(standing, t.Route, err)
		if over {
			return w.progress, err
		}
		report(w.progress)
		if err := wait.Sleep(ctx, waitInterval); err != nil {
			return w.progress, err
		}
	}
}

// waiter decides, look by look, whether to go on waiting.
type waiter struct {
	requests []string
	window   time.Duration

	progress Progress
	// movedAt is when the progress last changed, and seenAt when there last was a sign of a reader.
	movedAt, seenAt time.Time
	// gone counts the looks in a row that missed a request.
	gone int
}

func (w *waiter) judge(standing checkpoint.Standing, route Route, failure error) (over bool, err error) {
	if failure != nil {
		return time.Since(w.seenAt) > absencePatience, fmt.Errorf("%w, or cannot be watched: %w", ErrNotMoving, failure)
	}
	var now Progress
	found, done := 0, 0
	for _, resend := range standing.Resends {
		if !slices.Contains(w.requests, resend.ID) {
			continue
		}
		found++
		now.add(resend)
		switch resend.Stage {
		case checkpoint.Dropped:
			return true, fmt.Errorf("%w: %s", ErrDropped, resend.Failure)
		case checkpoint.Done:
			done++
		}
	}
	if found < len(w.requests) {
		w.gone++
		return w.gone >= goneLooks, ErrCancelled
	}
	if now.Tally != w.progress.Tally || now.Missing != w.progress.Missing || now.Taken != w.progress.Taken {
		w.movedAt = time.Now()
	}
	if now.Missing > 0 && time.Since(w.movedAt) > lookInterval {
		now.HeldUntil = w.movedAt.Add(w.window + lookInterval)
	}
	if now.Taken && route != IdleCache {
		w.seenAt = time.Now()
	}
	w.progress, w.gone = now, 0
	switch {
	case done == len(w.requests):
		return true, nil
	case standing.Paused:
		return true, fmt.Errorf("%w: the table is paused until `snconnect resume`", ErrNotMoving)
	case time.Since(w.seenAt) > absencePatience:
		return true, fmt.Errorf("%w: no reader has been at it for %v, so none runs or the table is parked; see `snconnect status`",
			ErrNotMoving, absencePatience)
	case time.Since(w.movedAt) > w.window+stallPatience:
		return true, fmt.Errorf("%w: it has got no further in %v; see `snconnect status`", ErrNotMoving, w.window+stallPatience)
	}
	return false, nil
}

func (p *Progress) add(resend checkpoint.ResendState) {
	p.Rows += resend.Rows
	p.Deleted += resend.Deleted
	p.Hidden += resend.Hidden
	p.Skipped += resend.Skipped
	p.Total += resend.Total
	p.Missing += resend.Missing
	p.Taken = p.Taken || resend.Stage != checkpoint.Stored
}
