package tableapi_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// rig writes to one table. Change conf before the first write, or restart after.
type rig struct {
	*applytest.Rig[tableapi.Message]
	table string
	conf  tableapi.Config
	// created numbers the messages of creates.
	created int
}

func run(t *testing.T, name string, test func(r *rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { onVirtualTime(t, test) })
}

func onVirtualTime(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, fake.New(fake.Options{}), "incident")) })
}

// withAndWithoutBatches runs a test each way.
func withAndWithoutBatches(t *testing.T, test func(r *rig)) {
	t.Helper()
	for _, batches := range []bool{false, true} {
		run(t, fmt.Sprint("batch_api=", batches), func(r *rig) {
			r.conf.BatchAPI = batches
			test(r)
		})
	}
}

func newRig(t *testing.T, in *fake.Instance, table string) *rig {
	r := &rig{table: table, conf: tableapi.Defaults()}
	r.conf.Tables = []string{table}
	r.Rig = applytest.NewRig(t, in, func(client *servicenow.Client) apply.Target[tableapi.Message] {
		require.NoError(r, r.conf.Validate())
		return tableapi.New(client, r.conf, r.Policy, r)
	})
	return r
}

// message is the next record of a Kafka partition.
func (r *rig) message(operation, body string, args ...any) tableapi.Message {
	m := r.Message("", body, args...)
	return tableapi.Message{Table: r.table, Operation: operation, Body: m.Body, Kafka: m.Kafka}
}

func (r *rig) creates(n int) (messages []tableapi.Message) {
	for range n {
		messages = append(messages, r.message("create", `{"short_description":"alert %d"}`, r.created))
		r.created++
	}
	return messages
}

func (r *rig) one(operation, body string, args ...any) apply.Result {
	r.Helper()
	return r.Write(r.message(operation, body, args...))[0]
}

func (r *rig) access(change func(*fake.Access)) { r.In.SetAccess(r.table, change) }

func (r *rig) notes(id string) (notes []string) {
	for _, write := range r.In.Writes(r.table, id) {
		if note := write.Values["work_notes"]; note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}
