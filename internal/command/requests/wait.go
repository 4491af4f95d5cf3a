package requests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/control"
)

// lineInterval spaces the lines of progress that go to a log.
const lineInterval = 5 * time.Second

func await(ctx context.Context, in *pipelinecli.Invocation, table *control.Table, requests []string) (int, error) {
	shown := &display{to: in.Stderr, alias: table.Config.Alias, isTerminal: pipelinecli.StderrIsTerminal()}
	progress, err := table.Wait(ctx, requests, shown.update)
	shown.clear()
	switch {
	case ctx.Err() != nil:
		return exitUnfinished, fmt.Errorf("stopped waiting, and the resend goes on; `snconnect resend --table %s --cancel` ends it", table.Config.Alias)
	case errors.Is(err, control.ErrNotMoving):
		return exitUnfinished, err
	case err != nil:
		return exitFailure, err
	}
	say(in, table, "%s", summary(progress))
	return 0, nil
}

func summary(p control.Progress) string {
	text := "done. Rows sent: " + commas(p.Sent()) + "."
	if p.Deleted > 0 {
		text += " Deletes sent: " + commas(p.Deleted) + "."
	}
	if p.Hidden > 0 {
		text += " Hidden by ACLs, and left alone: " + commas(p.Hidden) + "."
	}
	if p.Skipped > 0 {
		text += " Gone or not selected, with no setting that calls for a delete: " + commas(p.Skipped) + " (see --delete-missing)."
	}
	return text
}

// display redraws a bar on a terminal, and elsewhere writes a line now and then.
type display struct {
	to         io.Writer
	alias      string
	isTerminal bool

	last   string
	lastAt time.Time
	// heldUntil is the latest that has been explained.
	heldUntil time.Time
}

func (d *display) update(p control.Progress) {
	if p.HeldUntil.After(d.heldUntil) {
		d.clear()
		d.heldUntil, d.last = p.HeldUntil, ""
		_, _ = fmt.Fprintf(d.to, "%s: %s.\n", d.alias, p.WhyHeld())
	}
	line := d.describe(p)
	switch {
	case line == d.last:
		return
	case d.isTerminal:
		_, _ = fmt.Fprint(d.to, pipelinecli.ClearLine+line)
	case time.Since(d.lastAt) >= lineInterval:
		_, _ = fmt.Fprintln(d.to, line)
	default:
		return
	}
	d.last, d.lastAt = line, time.Now()
}

func (d *display) describe(p control.Progress) string {
	parts := []string{fmt.Sprintf("%.30s:", d.alias)}
	switch {
	case !p.Taken:
		parts = append(parts, "waiting for a reader to take it")
	case p.Missing > 0 && p.Rows == p.Total:
		parts = append(parts, "making sure of the missing rows:", commas(p.Missing))
	case p.Total == 0:
		parts = append(parts, commas(p.Rows), "rows")
	default:
		if d.isTerminal {
			parts = append(parts, pipelinecli.Bar(p.Rows, p.Total))
		}
		parts = append(parts, commas(p.Rows), "of", commas(max(p.Rows, p.Total)), "rows")
	}
	return strings.Join(parts, " ")
}

func (d *display) clear() {
	if d.isTerminal && d.last != "" {
		_, _ = fmt.Fprint(d.to, pipelinecli.ClearLine)
	}
}

func commas(n int) string { return humanize.Comma(int64(n)) }
