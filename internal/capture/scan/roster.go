package scan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	intern "unique"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	// rosterPages of keys make a roster, up to maxRosterRows, which take about 3 MB.
	rosterPages, maxRosterRows = 20, 20_000
)

// Roster is the keys of many pages of a read, sorted by class, so that one request fetches hundreds of rows of a class.
// A single page of keys has only a few rows of each.
type Roster struct {
	src  *Source
	read Read
	// left are the rows that are still to be fetched, and passed how many the listing went past, hidden ones included.
	left   []servicenow.Record
	passed int
	until  checkpoint.Position
	// holdsRoom says that it has one of Memory's rosters.
	holdsRoom bool
}

// OpenKeys returns a cursor over the keys of r, for ListRoster.
func (s *Source) OpenKeys(r Read) *Cursor { return s.Open(r.keysOnly()) }

// ListRoster lists the next rows of a cursor from OpenKeys, less those that sent covers, if that is not nil. It waits
// for no room: without any, it lists a single page. The roster must be closed.
func (s *Source) ListRoster(ctx context.Context, keys *Cursor, sent *checkpoint.ClassMark) (*Roster, error) {
	r := &Roster{src: s, read: keys.read, holdsRoom: s.instance.Memory.rosters.TryAcquire(1)}
	r.read.Whole, r.read.Long = true, false
	most := 1
	if r.holdsRoom {
		most = min(rosterPages*s.table.PageSize, maxRosterRows)
	}
	for listed := 0; listed < most && !keys.Done(); {
		page, err := keys.Next(ctx)
		if err != nil {
			r.Close()
			return nil, err
		}
		if listed += len(page); len(page) > 0 {
			r.passed += keys.Passed()
		}
		for _, row := range page {
			if sent == nil || !r.covers(sent, &row) {
				row.Row = servicenow.Row{} // It would keep the whole answer in memory.
				r.left = append(r.left, row)
			}
		}
	}
	r.until = keys.Position()
	slices.SortStableFunc(r.left, func(a, b servicenow.Record) int { return strings.Compare(a.Class, b.Class) })
	return r, nil
}

// covers is true only when that is certain, since a row that it is wrong about would be lost.
func (r *Roster) covers(sent *checkpoint.ClassMark, row *servicenow.Record) bool {
	at, end := r.read.PositionOf(row), sent.Until
	if row.Class == sent.Class {
		end = sent.After
	}
	return row.Class <= sent.Class && (at == end || r.read.CertainlyBefore(at, end))
}

// Close gives the roster's room back.
func (r *Roster) Close() {
	if r.holdsRoom {
		r.src.instance.Memory.rosters.Release(1)
	}
}

// Left counts the rows that are still to be fetched.
func (r *Roster) Left() int { return len(r.left) }

// Passed estimates how many rows the listing went past, hidden ones included.
func (r *Roster) Passed() int { return r.passed }

// Next calls send with the next page of one class, and the mark of what has been fetched with it. If send fails, the
// same rows are fetched again by the next call.
func (r *Roster) Next(ctx context.Context, send func(rows []servicenow.Record, reached *checkpoint.ClassMark) error) error {
	defer ReleasePage(ctx)
	n, most := 1, min(len(r.left), r.src.PageSize())
	for n < most && r.left[n].Class == r.left[0].Class {
		n++
	}
	rows, err := r.src.classes.whole(ctx, r.read, r.left[:n], r.inOneRequest(ctx, r.left[:n]))
	for errors.Is(err, errTooHeavy) {
		n /= 2
		rows, err = r.src.classes.whole(ctx, r.read, r.left[:n], nil)
	}
	if err != nil {
		return err
	}
	last := &r.left[n-1]
	if err := send(rows, &checkpoint.ClassMark{Until: r.until, Class: last.Class, After: r.read.PositionOf(last)}); err != nil {
		return err
	}
	r.left = r.left[n:]
	return nil
}

// inOneRequest asks a class for the range of rows that are too many to name. It is only a shortcut: whatever it does
// not bring is looked up by id.
func (r *Roster) inOneRequest(ctx context.Context, listed []servicenow.Record) []servicenow.Record {
	first, last, table := &listed[0], &listed[len(listed)-1], r.src.table
	// A class's table may not understand a filter on another class's columns.
	if len(listed) <= MaxIDsPerQuery || slices.ContainsFunc(r.src.filter(r.read).Fields(), catalog.HasCast) ||
		cmp.Or(servicenow.CheckValue(first.ID), servicenow.CheckValue(last.ID)) != nil {
		return nil
	}
	read := r.read
	read.Until, read.impatient = read.PositionOf(last), true
	read.Terms = slices.Concat(read.Terms, read.termsFrom(read.PositionOf(first), table.IDField, table.CursorField))
	if first.Class != table.Name || r.src.hasClassField.Load() {
		read.Terms = append(read.Terms, classField+"="+first.Class)
	}
	p, _ := r.src.classes.sourceOf(first.Class).fetch(ctx, read, pageRequest{})
	return ofClass(p.records, first.Class)
}

// scanByClass is Scan for whole rows by class. Their order is not the read's, so the position moves only between rosters.
func (s *Source) scanByClass(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	for keys := s.OpenKeys(r); !keys.Done(); {
		began := keys.Position()
		roster, err := s.ListRoster(ctx, keys, nil)
		if err != nil {
			return err
		}
		for err == nil && roster.Left() > 0 {
			err = roster.Next(ctx, func(rows []servicenow.Record, _ *checkpoint.ClassMark) error { return each(rows, began) })
		}
		roster.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// classOf is the table itself for a row that names no class. Many rows share the text.
func (s *Source) classOf(row servicenow.Row) string {
	key := len(s.keys) - 1
	if row.Has(key) {
		s.hasClassField.Store(true)
	}
	if servicenow.CheckTableName(row.Keys[key]) != nil {
		return s.table.Name
	}
	return intern.Make(row.Keys[key]).Value()
}
