package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// syncRig runs examples/two-way-sync.yaml, and decides what falls between two polls.
type syncRig struct {
	*writeRig
	process *harness.Process
	// polls is locked to keep the reader's requests waiting.
	polls sync.RWMutex
	read  int // records of the outbound topic
}

func (r *syncRig) start() {
	r.process = r.startFile("examples", "two-way-sync.yaml", nil)
	assert.Empty(r, r.poll(), "at the start")
}

// write sends a change from the other system, and waits until the instance has it.
func (r *syncRig) write(format string, args ...any) {
	before := len(r.instance.Writes("", ""))
	r.produce(fmt.Sprintf(format, args...))
	r.process.WaitUntil("the write", func() bool { return len(r.instance.Writes("", "")) > before })
}

// poll lets the reader see what has happened, and returns the changes that it sent. A new incident marks their end.
func (r *syncRig) poll() (changes []map[string]string) {
	marker := r.instance.Insert("incident", fake.Row{"sys_id": fmt.Sprintf("zz%04d", r.read)})
	r.polls.Unlock()
	defer r.polls.Lock()
	for ; ; r.read++ {
		var change map[string]string
		require.NoError(r, json.Unmarshal(r.records(r.process, "ok", r.read+1)[r.read].Value, &change))
		if change["sys_id"] == marker {
			r.read++
			return changes
		}
		delete(change, "sys_id")
		delete(change, "number")
		changes = append(changes, change)
	}
}

func TestTwoWaySyncSendsEveryPersonsEditAndNoEcho(t *testing.T) {
	r := &syncRig{writeRig: newWriteRig(t)}
	r.env["KAFKA_INBOUND_TOPIC"], r.env["KAFKA_OUTBOUND_TOPIC"] = "in", "ok"
	r.env["STATE_PATH"], r.env["SERVICENOW_POLL_INTERVAL"] = filepath.Join(t.TempDir(), "state.db"), "100ms"
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		if req.IsRead() && slices.Contains(req.Fields, "urgency") {
			r.polls.RLock()
			defer r.polls.RUnlock()
		}
		return fake.Fault{}
	})
	r.polls.Lock()
	defer r.polls.Unlock()
	r.start()
	type changes = []map[string]string

	r.write(`{"id":"T-1","short_description":"Disk full"}`)
	r.write(`{"id":"T-1","description":"db1"}`)
	id := r.instance.Writes("", "")[0].ID
	edit := func(field, value string) {
		r.instance.Update("incident", id, fake.Row{field: value, "sys_updated_by": "pat"})
	}
	assert.Empty(t, r.poll(), "our own create and update")

	edit("urgency", "1")
	r.write(`{"id":"T-1","state":2}`)
	assert.Equal(t, changes{{"id": "T-1", "urgency": "1"}}, r.poll(), "an edit just before our write")

	r.write(`{"id":"T-1","state":3}`)
	edit("description", "db2")
	assert.Equal(t, changes{{"id": "T-1", "description": "db2"}}, r.poll(), "an edit just after it")

	r.write(`{"id":"T-1","state":6}`)
	edit("state", "3")
	assert.Equal(t, changes{{"id": "T-1", "state": "3"}}, r.poll(), "an edit that undoes it")

	require.Equal(t, 0, r.process.Terminate())
	r.start()
	edit("urgency", "2")
	r.write(`{"id":"T-1","state":3}`)
	assert.Equal(t, changes{{"id": "T-1", "urgency": "2"}}, r.poll(), "after a restart, an edit before a write that changes nothing")

	id = r.instance.Insert("incident", fake.Row{"short_description": "Ours"})
	assert.Equal(t, changes{{"id": "", "short_description": "Ours", "description": "", "state": "1", "urgency": "3"}}, r.poll())
	r.write(`{"id":"T-2","sys_id":%q,"state":2}`, id)
	assert.Empty(t, r.poll(), "adopting an incident")
	assert.Zero(t, r.broker.Count(t, "dead"))
}
