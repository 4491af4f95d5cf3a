package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// rowSearch finds out which rows, of which tables, some ids or numbers stand for.
type rowSearch struct {
	topics *topicSet
	sought []*sought
}

// sought is an id or a number as it was typed.
type sought struct {
	text  string
	leads []lead
	// inTopics are the ids of the records that have it as their number.
	inTopics []string
}

// lead is a row to trace.
type lead struct {
	table *comparedTable
	// id is empty for a row that ACLs hide, if only its number is known.
	id string
	// onlyAudited is a deleted row that may have been of any table.
	onlyAudited bool
}

func (s *sought) mayBeNumber() bool {
	_, isSysID := packID(strings.ToLower(s.text))
	return !isSysID
}

// askTables looks among the rows that exist. If that finds them all, the other tables' topics need not be read.
func (r *rowSearch) askTables(ctx context.Context, tables []*comparedTable) error {
	for _, t := range tables {
		for _, s := range r.sought {
			if err := s.askTable(ctx, t); err != nil {
				return fmt.Errorf("table %s: %w", t.Table.Alias, err)
			}
		}
	}
	if slices.ContainsFunc(r.sought, (*sought).lacksID) {
		r.topics.onRow = r.noteNumber
		return nil
	}
	for _, t := range tables {
		t.selected = slices.ContainsFunc(r.sought, func(s *sought) bool {
			return slices.ContainsFunc(s.leads, func(l lead) bool { return l.table == t })
		})
	}
	return nil
}

func (s *sought) lacksID() bool {
	return !slices.ContainsFunc(s.leads, func(l lead) bool { return l.id != "" })
}

func (s *sought) askTable(ctx context.Context, t *comparedTable) error {
	batch, err := t.Lookup(ctx, capture.Rows{IgnoreQuery: true}, []string{s.text})
	if err != nil {
		return err
	}
	if len(batch.Events) > 0 {
		s.add(t, batch.Events[0].ID)
		return nil
	}
	hidden, err := t.Hidden(ctx, []string{s.text})
	if s.add(t, hidden...); err != nil || len(hidden) > 0 || !s.mayBeNumber() {
		return err
	}
	numbered, err := t.Numbered(ctx, s.text)
	if s.add(t, numbered.IDs()...); numbered.Hidden {
		s.add(t, "")
	}
	return err
}

func (s *sought) add(t *comparedTable, ids ...string) {
	for _, id := range ids {
		s.leads = appendNew(s.leads, lead{table: t, id: id})
	}
}

var numberPlaces = usualPlaces("number")

func (r *rowSearch) noteNumber(id string, held *record) {
	for _, s := range r.sought {
		hasNumber := func(p place) bool { return strings.EqualFold(held.at(p), s.text) }
		if s.mayBeNumber() && slices.ContainsFunc(numberPlaces, hasNumber) {
			s.inTopics = appendNew(s.inTopics, id)
		}
	}
}

// askWhatIsLeft looks for a row that no table shows: in the topics, which must have been read, the archives and the audit.
func (r *rowSearch) askWhatIsLeft(ctx context.Context, s *sought, tables []*comparedTable) error {
	if !s.lacksID() {
		return nil
	}
	if len(s.leads) > 0 {
		// The row is hidden, but a record from when it was not gives its id.
		for i := range s.leads {
			if len(s.inTopics) == 1 {
				s.leads[i].id = s.inTopics[0]
			}
		}
		return nil
	}
	if err := r.addKnown(ctx, s, tables, append([]string{s.text}, s.inTopics...)); err != nil || len(s.leads) > 0 {
		return err
	}
	audited, err := r.askArchivesAndAudit(ctx, s, tables)
	if err != nil || len(s.leads) > 0 {
		return err
	}
	if err := r.addKnown(ctx, s, tables, audited); err != nil || len(s.leads) > 0 {
		return err
	}
	for _, id := range audited {
		s.leads = appendNew(s.leads, lead{table: tables[0], id: id, onlyAudited: true})
	}
	return nil
}

// addKnown adds a lead for each table that has one of the ids in a topic or an archive.
func (r *rowSearch) addKnown(ctx context.Context, s *sought, tables []*comparedTable, ids []string) error {
	for _, t := range tables {
		archived, err := t.Archive().Among(ctx, ids)
		if err != nil {
			return err
		}
		for _, id := range ids {
			inTopic := slices.ContainsFunc(r.topics.holding(t), func(to *topic) bool { return to.hasRecordOf(t, idOf(id)) })
			if inTopic || archived[strings.ToLower(id)] != "" {
				s.add(t, id)
			}
		}
	}
	return nil
}

// askArchivesAndAudit adds the archived rows that have the number. Failing that, it returns the ids that the audit has.
func (r *rowSearch) askArchivesAndAudit(ctx context.Context, s *sought, tables []*comparedTable) (audited []string, err error) {
	audit := tables[0].Audit()
	if s.mayBeNumber() {
		for _, t := range tables {
			ids, err := t.Archive().Numbered(ctx, s.text)
			if s.add(t, ids...); err != nil {
				return nil, err
			}
		}
		if len(s.leads) > 0 {
			return nil, nil
		}
		if audited, err = audit.DeletedAs(ctx, s.text); err != nil || len(audited) > 0 {
			return audited, err
		}
	}
	_, isAudited, err := deletedAt(ctx, tables[0], s.text)
	if isAudited {
		audited = []string{s.text}
	}
	return audited, err
}

// deletedAt allows for an audit that the user may not read, since a pipeline without deletes needs no right to.
func deletedAt(ctx context.Context, t *comparedTable, id string) (at servicenow.Stamp, audited bool, err error) {
	deleted, err := t.Audit().DeletedAt(ctx, []string{id})
	if servicenow.IsRefusal(err) {
		return 0, false, nil
	}
	at, audited = deleted[strings.ToLower(id)]
	return at, audited, err
}
