package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/status"
)

// droppedShownFor is how long a resend that failed stays a problem.
const droppedShownFor = 10 * time.Minute

// resends has what a table's running checkpoint does not tell: those that wait for it to be read again, and those that were dropped.
type resends struct {
	standing checkpoint.Standing
	// readFor is the situation that the standing was read in, at readAt.
	readFor []string
	readAt  time.Time
}

// situationOf changes whenever a table's standing may have gained or lost a resend. It is empty while none is asked for.
func situationOf(state capture.Status) (situation []string) {
	for _, asked := range state.Asked.Resends {
		situation = append(situation, fmt.Sprint(asked.ID, state.Phase, state.Acknowledged.Resend(asked.ID) != nil))
	}
	return situation
}

// readResends asks the cache only for tables whose situation has changed. One that fails is asked again next time.
func (in *Input) readResends(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	for _, state := range in.Reader.Status() {
		situation := situationOf(state)
		in.mu.Lock()
		known := &in.gaugeOf(state.Table.Alias).resends
		isCurrent := len(situation) == 0 || slices.Equal(situation, known.readFor)
		in.mu.Unlock()
		if isCurrent || state.Phase == health.Standby {
			continue
		}
		if standing, err := in.Reader.Standing(ctx, state.Table.Alias); err == nil {
			in.mu.Lock()
			*known = resends{standing, situation, time.Now()}
			in.mu.Unlock()
		}
	}
}

func (r *resends) show(table *status.Table, state capture.Status) {
	if !state.Phase.IsReading() {
		// The checkpoint keeps one that was cancelled until the table is read again.
		table.Snapshots = slices.DeleteFunc(table.Snapshots, func(s status.Snapshot) bool { return s.ID != "" && !state.Asked.Has(s.ID) })
	}
	for _, resend := range r.standing.Resends {
		switch {
		case !state.Asked.Has(resend.ID), slices.ContainsFunc(table.Snapshots, func(s status.Snapshot) bool { return s.ID == resend.ID }):
		case resend.Stage == checkpoint.Dropped && time.Since(r.readAt) < droppedShownFor:
			note(table, status.PartSnapshot, fmt.Sprintf("resend %s was dropped: %s", resend.ID, publicText(errors.New(resend.Failure), state)), r.readAt)
		case !state.Phase.IsReading() && (resend.Stage == checkpoint.Stored || resend.Stage == checkpoint.Sending):
			table.Snapshots = append(table.Snapshots, WaitingResend(resend))
		}
	}
}

// WaitingResend describes one that no reader is working on.
func WaitingResend(resend checkpoint.ResendState) status.Snapshot {
	progress := checkpoint.Snapshot{Tally: resend.Tally, Total: resend.Total}
	return status.Snapshot{Kind: "resend", ID: resend.ID, Rows: resend.Rows, Total: resend.Total, Share: progress.Share()}
}
