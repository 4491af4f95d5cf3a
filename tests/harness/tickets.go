package harness

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
)

// Tickets is incidents that each get a series of updates, every one with a state and a work note of its own.
type Tickets struct {
	instance *fake.Instance
	ids      []string
	rounds   int
}

// NewTickets makes the incidents.
func NewTickets(instance *fake.Instance, count int) *Tickets {
	tickets := &Tickets{instance: instance}
	for range count {
		tickets.ids = append(tickets.ids, instance.Insert("incident", fake.Row{}))
	}
	return tickets
}

// Updates returns further rounds of an update for each incident, keyed by its id.
func (ts *Tickets) Updates(rounds, partitions int) (records []*kgo.Record) {
	for range rounds {
		ts.rounds++
		for i, id := range ts.ids {
			records = append(records, &kgo.Record{
				Partition: int32(i % partitions), Key: []byte(id),
				Value: fmt.Appendf(nil, `{"sys_id":%q,"short_description":"state %d","work_notes":"note %[2]d"}`, id, ts.rounds),
			})
		}
	}
	return records
}

// Finished reports whether every incident has had its last update.
func (ts *Tickets) Finished() bool {
	for _, id := range ts.ids {
		if ts.instance.Get("incident", id)["short_description"] != fmt.Sprint("state ", ts.rounds) {
			return false
		}
	}
	return true
}

// Check requires that every incident is on its last state, and has each note once, in order.
func (ts *Tickets) Check(t testing.TB) {
	t.Helper()
	var want []string
	for round := range ts.rounds {
		want = append(want, fmt.Sprint("note ", round+1))
	}
	for _, id := range ts.ids {
		var notes []string
		for _, write := range ts.instance.Writes("incident", id) {
			notes = append(notes, write.Values["work_notes"])
		}
		require.Equal(t, want, notes, "the notes of %s", id)
	}
	require.True(t, ts.Finished(), "an incident is not on its last state")
}
