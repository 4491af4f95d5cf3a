package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

type recipeRig struct {
	*fake.Instance
	t     *testing.T
	kafka harness.FakeBroker
	env   harness.Env
}

func newRecipeRig(t *testing.T, settings fake.Settings) *recipeRig {
	t.Parallel()
	r := &recipeRig{Instance: fake.New(fake.Options{Settings: settings}), t: t, kafka: harness.FakeKafka(t)}
	server := r.Serve()
	t.Cleanup(server.Close)
	r.env = harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		"SERVICENOW_POLL_INTERVAL": "1s", "KAFKA_BROKERS": r.kafka.Seeds(),
	}
	return r
}

func (r *recipeRig) start(recipe string, env harness.Env) *harness.Process {
	maps.Copy(r.env, env)
	return harness.StartPipelineFile(r.t, harness.RepoPath(r.t, "examples", recipe), r.env)
}

// records waits for n records.
func (r *recipeRig) records(p *harness.Process, topic string, n int) []*kgo.Record {
	r.t.Helper()
	p.WaitUntil("records in "+topic, func() bool { return r.kafka.Count(r.t, topic) >= n })
	records := r.kafka.ReadAll(r.t, topic)
	require.Len(r.t, records, n)
	return records
}

func recipeDecode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value), string(data))
	return value
}

func TestRecipeDebeziumEnvelopeTellsARowsWholeLife(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	const topic = "servicenow.incident.changes"
	old := r.Seed("incident", fake.Seeding{Rows: 1})[0]
	p := r.start("debezium-envelope.yaml", nil)
	r.records(p, topic, 1)
	id := r.Insert("incident", fake.Row{"state": "1"})
	r.records(p, topic, 2)
	r.Update("incident", id, fake.Row{"state": "2"})
	r.records(p, topic, 3)
	r.Delete("incident", id)
	records := r.records(p, topic, 5)

	type envelope struct {
		Op            string
		Before, After fake.Row
		Source        struct {
			Table, Snapshot string
			Time            int64 `json:"ts_ms"`
		}
	}
	var changes []envelope
	for i, op := range []string{"r", "c", "u", "d"} {
		change := recipeDecode[envelope](t, records[i].Value)
		assert.Equal(t, op, change.Op)
		assert.Equal(t, "incident", change.Source.Table)
		assert.Equal(t, op == "r", change.Source.Snapshot == "true")
		assert.Positive(t, change.Source.Time)
		changes = append(changes, change)
	}
	assert.Equal(t, old, changes[0].After["sys_id"])
	assert.Equal(t, "2", changes[2].After["state"])
	assert.Nil(t, changes[2].Before)
	assert.Equal(t, fake.Row{"sys_id": id}, changes[3].Before)
	assert.Nil(t, changes[3].After)
	assert.Nil(t, records[4].Value)
	for _, record := range records[1:] {
		assert.JSONEq(t, `{"sys_id":"`+id+`"}`, string(record.Key))
	}
}

func TestRecipeRedactionHidesPeopleAndKeepsTombstones(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	const topic = "servicenow.incident.redacted"
	caller := r.Insert("sys_user", fake.Row{"name": "Caller 1"})
	row := fake.Row{
		"caller_id": caller, "assigned_to": "", "close_notes": "Caller 1 confirmed",
		"short_description": "INC0012345: mail to équipe.one+x@example.com bounces",
		"description":       "Call +1 (555) 010-0199 about floor 3",
	}
	first := r.Insert("incident", row)
	r.Insert("incident", row)
	p := r.start("redact-personal-fields.yaml", harness.Env{"REDACTION_KEY": `k"ey' #1`})

	var pseudonyms []string
	for _, record := range r.records(p, topic, 2) {
		assert.NotContains(t, string(record.Value), caller)
		sent := recipeDecode[fake.Row](t, record.Value)
		assert.Equal(t, "INC0012345: mail to [email] bounces", sent["short_description"])
		assert.Equal(t, "Call [number] about floor 3", sent["description"])
		assert.Empty(t, sent["assigned_to"])
		assert.NotContains(t, sent, "close_notes")
		assert.Regexp(t, "^[0-9a-f]{32}$", sent["caller_id"])
		pseudonyms = append(pseudonyms, sent["caller_id"])
	}
	assert.Equal(t, pseudonyms[0], pseudonyms[1])
	r.Delete("incident", first)
	assert.Nil(t, r.records(p, topic, 3)[2].Value)
}

func TestRecipeRedactionSendsNothingWithoutItsKey(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Seed("incident", fake.Seeding{Rows: 1})
	p := r.start("redact-personal-fields.yaml", harness.Env{"REDACTION_KEY": ""})
	p.WaitUntil("the row to be refused again", func() bool { return strings.Count(p.Output(), "set REDACTION_KEY") > 3 })
	assert.Zero(t, r.kafka.Count(t, "servicenow.incident.redacted"))
}

func TestRecipeJournalKeepsCommentsAndWorkNotesApart(t *testing.T) {
	for name, underBase := range map[string]bool{"filed under the class": false, "filed under its base": true} {
		t.Run(name, func(t *testing.T) {
			r := newRecipeRig(t, fake.Settings{JournalUnderBase: underBase})
			id := r.Insert("incident", fake.Row{"comments": "before the start"}, fake.At(r.Now().AddDate(0, 0, -1)))
			p := r.start("comments-and-work-notes.yaml", nil)
			p.WaitReady()
			r.Update("incident", id, fake.Row{"comments": "We are on it", "work_notes": "Line 1\nLine 2", "approval_history": "other"})

			for topic, text := range map[string]string{"servicenow.comments": "We are on it", "servicenow.work_notes": "Line 1\nLine 2"} {
				record := r.records(p, topic, 1)[0]
				entry := recipeDecode[fake.Row](t, record.Value)
				assert.Equal(t, id, string(record.Key))
				assert.Equal(t, text, entry["text"])
				assert.Equal(t, fake.Username, entry["created_by"])
			}
			assert.Zero(t, r.kafka.Count(t, "servicenow.approval_history"))
		})
	}
}

func TestRecipeExportWritesEachRowOnceAndLaterAppendsChanges(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	incidents, changes := r.Seed("incident", fake.Seeding{Rows: 1500}), r.Seed("change_request", fake.Seeding{Rows: 1})
	dir := filepath.Join(t.TempDir(), "new directory")
	exported := func(table string) (ids []string) {
		data, err := os.ReadFile(filepath.Join(dir, table+".jsonl"))
		require.NoError(t, err)
		for line := range strings.Lines(string(data)) {
			ids = append(ids, recipeDecode[fake.Row](t, []byte(line))["sys_id"])
		}
		return ids
	}

	require.Zero(t, r.start("export-to-files.yaml", harness.Env{"EXPORT_DIR": dir}).Wait())
	assert.ElementsMatch(t, incidents, exported("incident"))
	assert.Equal(t, changes, exported("change_request"))

	r.Update("incident", incidents[7], fake.Row{"state": "6"})
	require.Zero(t, r.start("export-to-files.yaml", nil).Wait())
	assert.Equal(t, incidents[7:8], exported("incident")[len(incidents):])
}

func TestRecipesAreAllInTheIndex(t *testing.T) {
	index, err := os.ReadFile(harness.RepoPath(t, "examples", "README.md"))
	require.NoError(t, err)
	entries, err := os.ReadDir(harness.RepoPath(t, "examples"))
	require.NoError(t, err)
	for _, entry := range entries {
		if name := entry.Name(); entry.IsDir() || filepath.Ext(name) == ".yaml" {
			assert.Contains(t, string(index), "]("+name+")")
		}
	}
}
