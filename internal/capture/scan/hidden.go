package scan

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// maxCancelledCounts in one crossing make it an outage.
	maxCancelledCounts = 200
	// scoutSteps is how often the offset doubles in search of any visible row.
	scoutSteps = 8
)

// crossing finds the first visible row of a read whose first page is empty. It fetches only keys.
type crossing struct {
	src       *Source
	read      Read
	cancelled int
}

// sighting is a page with visible rows and the read that gave it, or the page that proved the end.
type sighting struct {
	page
	read Read
	// narrowed says that the read has terms that end it early.
	narrowed bool
}

// crossHidden returns the page that begins with the first visible row of r, or says that there is none.
func crossHidden(ctx context.Context, src *Source, r Read, first page) (p page, ended bool, err error) {
	found, err := sight(ctx, src, r.keysOnly(), first)
	if err != nil || len(found.records) == 0 {
		return page{}, err == nil, err
	}
	row, want := &found.records[0], pageRequest{}
	switch {
	case servicenow.CheckValue(row.ID) != nil:
		r.After, r.Terms = found.read.After, found.read.Terms
		want = pageRequest{offset: found.offset, minLimit: found.limit, count: !found.narrowed}
	case r.Whole:
		r.Terms = slices.Concat(r.Terms, r.termsFrom(r.PositionOf(row), src.table.IDField, src.table.CursorField))
	default:
		if found.narrowed || found.read.Until != r.Until {
			found.count = -1 // It is that of a part, and proves nothing of the whole.
		}
		return found.page, false, nil
	}
	p, err = src.fetch(ctx, r, want)
	return p, false, err
}

// sight crosses a read in parts that a hidden row leaves when it changes, since only a fall in the count tells of that.
// A change that shows now is stamped now or, if it was late, within the window.
func sight(ctx context.Context, src *Source, r Read, first page) (found sighting, err error) {
	parts := []Span{r.Span}
	if r.ByTime && !src.table.IsInsertOnly() {
		now := src.Now()
		parts = r.cutAt(now-src.instance.Window, now)
	}
	if len(parts) == 1 {
		return (&crossing{src: src, read: r}).cross(ctx, first)
	}
	for _, r.Span = range parts {
		if first, err = src.fetch(ctx, r, pageRequest{count: true}); err != nil {
			return found, err
		}
		if found, err = (&crossing{src: src, read: r}).cross(ctx, first); err != nil || len(found.records) > 0 {
			break
		}
	}
	return found, err
}

func (x *crossing) cross(ctx context.Context, first page) (sighting, error) {
	if len(first.records) > 0 {
		return sighting{page: first, read: x.read}, nil
	}
	found, err := x.stepOver(ctx, x.read, first)
	if !errors.Is(err, errCountCancelled) {
		return found, err
	}
	err = x.src.monitor.Retry(ctx, func() error {
		found, err = x.narrow(ctx)
		return err
	})
	found.narrowed = true
	return found, err
}

// stepOver goes by offset from an empty first page to a visible row or the end. It needs the count at each step.
//
// A hidden row that leaves the range moves every later row down, so a plain step of one page can jump a readable row.
// Steps overlap by half a page, and a fall in the count is taken to mean that rows left from in front of us.
func (x *crossing) stepOver(ctx context.Context, r Read, p page) (sighting, error) {
	cleared, clearedBefore := p.reach, 0 // leading rows known to be hidden, now and before the latest step
	for trusted := true; ; {
		switch {
		case p.count < 0:
			return sighting{}, errCountCancelled
		case trusted && (len(p.records) > 0 || p.provesEnd()):
			return sighting{page: p, read: r}, nil
		}
		overlap := max(p.reach, leastReach) / 2
		offset, lastCount := max(0, cleared-overlap), p.count
		var err error
		if p, err = x.src.fetch(ctx, r, pageRequest{offset: offset, minLimit: leastReach, count: true}); err != nil {
			return sighting{}, err
		}
		left := max(0, lastCount-p.count)
		if trusted = left <= overlap || offset == 0; trusted {
			clearedBefore, cleared = max(0, cleared-left), max(0, offset+p.reach-left)
		} else {
			// They may have left between the previous count and its page, so that step is in doubt too.
			clearedBefore, cleared = 0, max(0, clearedBefore-left)
		}
	}
}

// narrow is for a read that is too large to count. Any visible row ahead bounds a part of it that likely is not.
func (x *crossing) narrow(ctx context.Context) (sighting, error) {
	x.cancelled = 0
	after, until := x.read.After, x.read.Until
	for step := range scoutSteps {
		ahead, err := x.src.fetch(ctx, x.read, pageRequest{offset: x.src.reach.of(x.src.keysSize.limit()) << step})
		if err != nil {
			return sighting{}, err
		}
		if len(ahead.records) > 0 && servicenow.CheckValue(ahead.records[0].ID) == nil {
			return x.inHalves(ctx, after, x.read.PositionOf(&ahead.records[0]), until)
		}
	}
	return x.within(ctx, after, until)
}

// within crosses the part of the read between two points, and halves that part while it cannot be counted.
func (x *crossing) within(ctx context.Context, after, until checkpoint.Position) (sighting, error) {
	r, table := x.read, x.src.table
	r.Terms = slices.Concat(r.Terms, Span{ByTime: r.ByTime, After: after, Until: until}.terms(table.IDField, table.CursorField))
	first, err := x.src.fetch(ctx, r, pageRequest{count: true})
	if err != nil || len(first.records) > 0 {
		return sighting{page: first, read: r}, err
	}
	found, err := x.stepOver(ctx, r, first)
	if !errors.Is(err, errCountCancelled) {
		return found, err
	}
	x.cancelled++
	middle, divisible := x.midpoint(after, until)
	if !divisible || x.cancelled > maxCancelledCounts {
		return found, err
	}
	return x.inHalves(ctx, after, middle, until)
}

func (x *crossing) inHalves(ctx context.Context, after, middle, until checkpoint.Position) (sighting, error) {
	found, err := x.within(ctx, after, middle)
	if err != nil || len(found.records) > 0 {
		return found, err
	}
	return x.within(ctx, middle, until)
}

// midpoint guesses at a point that divides the rows between two others. A wrong guess costs only requests, because the
// two parts cover the whole under any collation. Ids are divided only if they are text.
func (x *crossing) midpoint(after, until checkpoint.Position) (middle checkpoint.Position, ok bool) {
	if x.read.ByTime {
		end := until.Stamp // the first second that lies wholly outside
		if until.ID != "" {
			end++
		}
		if end-after.Stamp > 1 {
			return checkpoint.Position{Stamp: after.Stamp + (end-after.Stamp)/2}, true
		}
	}
	low, high := idNumber(after.ID), idNumber(until.ID)
	if until.ID == "" {
		high = idNumber(strings.Repeat("z", idDigits))
	}
	origin := new(big.Int)
	if x.read.After.Stamp == after.Stamp {
		origin = idNumber(x.read.After.ID)
	}
	// Ids often share a long prefix, so first find how far from the last visible one they lie, and only then halve.
	between := new(big.Int).Add(low, high)
	between.Rsh(between, 1)
	near, far := new(big.Int).Sub(low, origin), new(big.Int).Sub(high, origin)
	if near.Sign() >= 0 && far.Sign() > 0 && far.BitLen()-near.BitLen() > 2 {
		between.Add(origin, new(big.Int).Lsh(big.NewInt(1), uint(near.BitLen()+far.BitLen())/2))
	}
	middle = checkpoint.Position{Stamp: after.Stamp, ID: fmt.Sprintf("%0*s", idDigits, between.Text(36))}
	return middle, strings.HasSuffix(x.src.table.IDField, "sys_id") && between.Cmp(low) > 0
}

const idDigits = 32

// idNumber reads an id as a number in base 36, with a zero for any other character.
func idNumber(id string) *big.Int {
	digits := []byte(strings.Repeat("0", idDigits))
	for i, c := range []byte(strings.ToLower(id)) {
		if i < idDigits && isPlainID(string(c)) {
			digits[i] = c
		}
	}
	number, _ := new(big.Int).SetString(string(digits), 36)
	return number
}
