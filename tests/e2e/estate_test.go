package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestRecipeEstateLandsTicketsCIsRelationshipsNotesAndFieldChanges(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{AuditedClasses: []string{"incident", "cmdb_ci_linux_server"}})
	server := r.Insert("cmdb_ci_linux_server", fake.Row{"name": "db1", "kernel_release": "6.1"})
	service := r.Insert("service_offering", fake.Row{"name": "Payroll", "price": "12"})
	relationship := r.Relate(service, "Runs on::Runs", server)
	incident := r.Insert("incident", fake.Row{"cmdb_ci": server})
	r.Insert("change_request", nil)

	p := r.start("estate.yaml", harness.Env{"SERVICENOW_MAX_POLL_INTERVAL": "2s", "SERVICENOW_REQUESTS_PER_HOUR": "100000"})
	rows := func(topic string, n int) map[string]fake.Row {
		latest := map[string]fake.Row{}
		for _, record := range r.records(p, "servicenow."+topic, n) {
			if latest[string(record.Key)] = nil; record.Value != nil {
				latest[string(record.Key)] = recipeDecode[fake.Row](t, record.Value)
			}
		}
		return latest
	}
	items := rows("cmdb_ci", 2)
	assert.Equal(t, "6.1", items[server]["kernel_release"])
	assert.Equal(t, "12", items[service]["price"])
	assert.NotContains(t, items[service], "kernel_release")
	for _, record := range r.kafka.ReadAll(t, "servicenow.cmdb_ci") {
		assert.Contains(t, record.Headers, kgo.RecordHeader{Key: "servicenow_class", Value: []byte(items[string(record.Key)]["sys_class_name"])})
	}
	assert.Subset(t, rows("cmdb_rel_ci", 1)[relationship], fake.Row{"parent": service, "child": server, "type.name": "Runs on::Runs"})
	assert.Equal(t, server, rows("incident", 1)[incident]["cmdb_ci"])
	rows("change_request", 1)
	rows("sys_user", r.Count("sys_user"))
	rows("sys_user_group", r.Count("sys_user_group"))
	// The two logs start from now, which is when they are first read.
	p.WaitUntil("the logs to be followed", func() bool {
		return r.Stats().ByTable["sys_audit"] > 3 && r.Stats().ByTable["sys_journal_field"] > 3
	})

	r.Update("cmdb_ci", server, fake.Row{"name": "db2"})
	r.Update("incident", incident, fake.Row{"state": "2", "comments": "We are on it", "work_notes": "It is the disk"})
	assert.Equal(t, "We are on it", rows("comments", 1)[incident]["text"])
	assert.Equal(t, "It is the disk", rows("work_notes", 1)[incident]["text"])
	assert.Equal(t, "2", rows("incident", 2)[incident]["state"])
	assert.Equal(t, "db2", rows("cmdb_ci", 3)[server]["name"])

	r.Delete("incident", incident)
	r.Delete("cmdb_rel_ci", relationship)
	r.Delete("cmdb_ci", server)
	assert.Nil(t, rows("incident", 3)[incident])
	assert.Nil(t, rows("cmdb_rel_ci", 2)[relationship])
	assert.Nil(t, rows("cmdb_ci", 4)[server])

	change := rows("field_changes", 1)[incident]
	assert.Subset(t, change, fake.Row{"table": "incident", "field": "state", "old": "1", "new": "2", "by": fake.Username})
	assert.NotEmpty(t, change["update"])
	assert.Equal(t, 6, r.Count("sys_audit"), "the two notes, the CI's change and the two deletes, of which none is sent")
	assert.Zero(t, p.Terminate())
}
