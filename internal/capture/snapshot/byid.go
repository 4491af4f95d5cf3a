package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// betweenLooks are the waits before ids that were not found are looked up again. The first outlasts a replica's usual lag.
var betweenLooks = wait.Backoff{First: 3 * time.Second, Longest: 30 * time.Second}

// longWaitLook is the first look that only rows which have to wait out the window are left for.
const longWaitLook = 4

// idCopier copies the rows that a resend names. It looks for the missing ones again, until each has been found, has been
// shown to be hidden, or has had its delete.
type idCopier struct {
	conf Config
	// run is the context of the emitter's steps.
	run       context.Context
	selection selection
	progress  *progress
	left      *checkpoint.Snapshot
	// firstMissed is a time by which each missing id had been looked for.
	firstMissed servicenow.Stamp
}

func (c *idCopier) copy(ctx context.Context) error {
	src, left := c.conf.Source, c.left
	if !left.Requested {
		left.Rows, left.Missing = 0, nil // Such a checkpoint may list only the ids that are left.
	}
	if left.Rows > len(left.IDs) {
		return fmt.Errorf("the checkpoint is past the end of the resend's ids: %w", checkpoint.ErrDamaged)
	}
	left.Planned, left.Total = true, len(left.IDs)
	for left.Rows < len(left.IDs) {
		places := make([]int, min(len(left.IDs)-left.Rows, src.PageSize()))
		for i := range places {
			places[i] = left.Rows + i
		}
		page, closePage := c.conf.Emitter.OpenPage(c.selection.future)
		err := c.sendFound(ctx, page, places, func(looked, missing []int) {
			left.Rows, left.Missing = left.Rows+len(looked), slices.Concat(left.Missing, missing)
		})
		closePage()
		if err != nil && !errors.Is(err, emit.ErrReadAgain) {
			return err
		}
	}
	c.firstMissed = src.Now()
	for looks := 1; len(left.Missing) > 0; looks++ {
		if looks == longWaitLook {
			c.conf.Monitor.Reportf(health.Info, "resend %s holds back the deletes of %d rows until about %v UTC (late_commit_window), "+
				"since a lagging replica could make them look gone", left.ID, len(left.Missing), c.firstMissed+src.Instance().Window)
		}
		if err := wait.Sleep(ctx, betweenLooks.After(looks)); err != nil {
			return err
		}
		for places := range slices.Chunk(left.Missing, src.PageSize()) {
			if err := c.lookAgain(ctx, places); err != nil && !errors.Is(err, emit.ErrReadAgain) {
				return err
			}
		}
	}
	return nil
}

// sendFound sends the rows of the ids at some places. It calls note in the step that sends each part of them.
func (c *idCopier) sendFound(ctx context.Context, page *emit.Page, places []int, note func(looked, missing []int)) error {
	read := c.selection.readOf(checkpoint.Range{})
	read.Long = false
	ctx = c.conf.Source.Instance().Memory.ForSnapshot(ctx)
	asked := c.conf.Source.Now()
	return c.conf.Source.Lookup(ctx, read, c.idsAt(places), func(n int, found []servicenow.Record) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := c.conf.Emitter.Late(c.run, page, found, asked); err != nil {
			return err
		}
		looked := places[:n]
		_, missing := c.divide(looked, byID(found))
		places = places[n:]
		left := func(deletes int) *checkpoint.Snapshot {
			note(looked, missing)
			c.left.Deleted += deletes
			return c.stored()
		}
		if c.left.Class != "" && c.conf.Source.Table().ByClass {
			return c.conf.Emitter.Reclassified(c.run, c.left.ID, page, found, c.left.Class, left)
		}
		return c.conf.Emitter.Snapshot(c.run, c.left.ID, page, found, func() *checkpoint.Snapshot { return left(0) })
	})
}

func (c *idCopier) lookAgain(ctx context.Context, places []int) error {
	page, closePage := c.conf.Emitter.OpenPage(c.selection.future)
	defer closePage()
	asked := c.conf.Source.Now()
	var stillMissing []int
	err := c.sendFound(ctx, page, places, func(looked, missing []int) {
		c.left.Missing = without(c.left.Missing, without(looked, missing))
		stillMissing = append(stillMissing, missing...)
	})
	if err != nil || len(stillMissing) == 0 {
		return err
	}
	where, err := c.locate(ctx, stillMissing)
	if err != nil {
		return err
	}
	var absences []emit.Absence
	var owed []int
	skipped := where.unselected
	for _, at := range slices.Concat(where.gone, where.outside) {
		id := c.left.IDs[at]
		exit := where.rows[strings.ToLower(id)]
		if exit != nil {
			id = exit.ID
		}
		if !c.callsForDelete(exit != nil) {
			skipped = append(skipped, at)
			continue
		}
		owed = append(owed, at)
		absences = append(absences, emit.Absence{ID: id, Class: c.left.Class, Exit: exit, FirstMissed: c.firstMissed, Asked: asked})
	}
	return c.conf.Emitter.Absences(c.run, c.left.ID, page, absences, func(sent []bool) *checkpoint.Snapshot {
		var deleted []int
		for i, at := range owed {
			if sent[i] {
				deleted = append(deleted, at)
			}
		}
		c.left.Deleted += len(deleted)
		c.left.Hidden += len(where.hidden)
		c.left.Skipped += len(skipped)
		c.left.Missing = without(c.left.Missing, slices.Concat(deleted, where.hidden, skipped))
		return c.stored()
	})
}

func (c *idCopier) callsForDelete(isExit bool) bool {
	return c.left.DeleteMissing || (isExit && c.conf.DeletesExits) || (!isExit && c.conf.DeletesGone)
}

// whereabouts divides the places of ids that the selection did not find. One that is in none has appeared since.
type whereabouts struct {
	gone, hidden []int
	// outside are not in the table's filter; unselected are, but not in the rest of the resend's selection.
	outside, unselected []int
	// rows has the keys of those that exist.
	rows map[string]*servicenow.Record
}

func (c *idCopier) locate(ctx context.Context, places []int) (w whereabouts, err error) {
	src := c.conf.Source
	existing, err := src.LookupAll(ctx, scan.Read{}, c.idsAt(places))
	if err != nil {
		return w, err
	}
	w.rows = byID(existing)
	shown, unseen := c.divide(places, w.rows)
	// Asked again, since a row that shows now may have been hidden, or not yet on that replica.
	matching, err := src.LookupAll(ctx, scan.Read{Filtered: true}, c.idsAt(shown))
	if err != nil {
		return w, err
	}
	inside, outside := c.divide(shown, byID(matching))
	w.outside = outside
	if c.left.Query != "" || c.left.From != servicenow.Beginning || c.left.Cut != 0 {
		w.unselected = inside
	}
	hidden, err := src.HiddenAmong(ctx, c.idsAt(unseen))
	for _, at := range unseen {
		if slices.Contains(hidden, c.left.IDs[at]) {
			w.hidden = append(w.hidden, at)
		} else {
			w.gone = append(w.gone, at)
		}
	}
	return w, err
}

// stored leaves out the ids of a request, which has them.
func (c *idCopier) stored() *checkpoint.Snapshot {
	c.progress.report(c.left)
	stored := *c.left
	if stored.Requested {
		stored.IDs = nil
	}
	return &stored
}

func (c *idCopier) idsAt(places []int) []string {
	ids := make([]string, len(places))
	for i, at := range places {
		ids[i] = c.left.IDs[at]
	}
	return ids
}

func (c *idCopier) divide(places []int, rows map[string]*servicenow.Record) (found, missing []int) {
	for _, at := range places {
		if rows[strings.ToLower(c.left.IDs[at])] != nil {
			found = append(found, at)
		} else {
			missing = append(missing, at)
		}
	}
	return found, missing
}

// byID is keyed in lower case, since the instance ignores it.
func byID(rows []servicenow.Record) map[string]*servicenow.Record {
	index := make(map[string]*servicenow.Record, len(rows))
	for i := range rows {
		index[strings.ToLower(rows[i].ID)] = &rows[i]
	}
	return index
}

// without returns a new slice, since checkpoints share the old one.
func without(places, gone []int) []int {
	isGone := make(map[int]bool, len(gone))
	for _, at := range gone {
		isGone[at] = true
	}
	return slices.DeleteFunc(slices.Clone(places), func(at int) bool { return isGone[at] })
}
