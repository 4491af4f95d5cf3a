//go:build contract

package contract

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	stamp = "sys_updated_on"
	// group is a field by which filters tell the sample's records apart.
	group = "correlation_display"

	sampleSize = 6
	sampleTime = "2020-01-31 23:59:59"
)

// sample is the records that one run makes. Each has the marker as its correlation_id, and no other record is written.
type sample struct {
	ctx    context.Context
	client *servicenow.Client
	table  string
	marker string
	extra  values   // what the instance's data policies demand of a new record
	rows   []record // as first read back, in id order
	made   []string // every id that may have been created
	// staging is table.column, or empty if no row may be imported.
	staging string
	// undo takes back what checks did outside the table.
	undo []func() error
}

func newSample(client *servicenow.Client, table string) *sample {
	return &sample{client: client, table: table, marker: "snconnect-contract-" + newID()[:16]}
}

func newID() string {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // It cannot fail.
	return hex.EncodeToString(id)
}

// mine is the term that confines a query to the sample.
func (s *sample) mine() string { return "correlation_id=" + s.marker }

// populate makes records over two seconds or more. Their ids are out of step with their stamps, so that a wrong order shows.
func (s *sample) populate() error {
	t := &trial{sample: s}
	var made []string
	for i, first := range "e28b15" {
		if i == sampleSize/2 {
			t.nextSecond()
		}
		fields := values{"sys_id": string(first) + newID()[1:], group: string("abc"[i%3])}
		if i == sampleSize-1 && t.failure == nil {
			fields["parent"], fields["work_start"], fields["order"] = made[0], sampleTime, "1234"
		}
		made = append(made, t.create(fields).id())
	}
	slices.Sort(made)
	t.eventually(func() bool {
		s.rows = s.rows[:0]
		for _, id := range made {
			if row := t.find(id); row != nil {
				s.rows = append(s.rows, row)
			}
		}
		return len(s.rows) == sampleSize
	}, "the user cannot read the records that it made")
	return t.failure
}

// filled is the one record that has a parent, a work_start and an order.
func (s *sample) filled() record {
	return s.rows[max(0, slices.IndexFunc(s.rows, func(r record) bool { return r.get("work_start") != "" }))]
}

func (s *sample) idsWhere(keep func(record) bool) []string {
	return ids(slices.DeleteFunc(slices.Clone(s.rows), func(r record) bool { return !keep(r) }))
}

// remove takes back what the run did.
func (s *sample) remove() (err error) {
	if len(s.made) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 5*time.Minute)
	defer cancel()
	s.ctx = ctx
	marked := servicenow.ListRequest{Table: s.table, Query: s.mine(), Fields: []string{"sys_id", "correlation_id"}}
	err = s.deleteMarked(s.made, marked, func(row record) bool { return row.get("correlation_id") == s.marker })
	for _, undo := range s.undo {
		err = errors.Join(err, undo())
	}
	return err
}

// deleteMarked deletes records by id. A create whose answer was lost has an id that is not known, so the marker is searched
// for too; each hit is checked, because an instance that drops the term returns other people's records.
func (s *sample) deleteMarked(known []string, marked servicenow.ListRequest, isMine func(record) bool) error {
	search := &trial{sample: s}
	for _, row := range search.list(marked).rows {
		if isMine(row) {
			known = append(known, row.id())
		}
	}
	failure := search.failure
	for _, id := range slices.Compact(slices.Sorted(slices.Values(known))) {
		err := s.client.Retry(s.ctx, func() error {
			path, err := servicenow.RecordPath(marked.Table, id)
			if err == nil {
				_, err = s.client.Send(s.ctx, servicenow.Request{Method: http.MethodDelete, Path: path})
			}
			return err
		})
		if err != nil && servicenow.KindOf(err) != servicenow.KindNotFound {
			failure = err
		}
	}
	if failure != nil {
		return fmt.Errorf("records may be left in %s; delete those with %s: %w", marked.Table, marked.Query, failure)
	}
	return nil
}
