package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestEachClassGetsItsOwnTopicAndSubjectAndVerifyMendsAReclassification(t *testing.T) {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	r := newCommandRig(t, 1, commandPipeline{
		moreTables: "{name: cmdb_ci, subclass_fields: true, schema_mode: typed, deletes: tombstone, on_filter_exit: delete}",
		processors: `{switch: [{check: '@table == "cmdb_ci"', processors: [{schema_registry_encode: {url: '` + registry.URL() +
			`', subject: '${! @servicenow_class }', schema_metadata: schema, format: avro}}]}]}`,
		kafka: `topic: 'sn.${! @servicenow_class | @table }', key: '${! @servicenow_sys_id }', ` + verifyHeaders,
	})
	servers := r.instance.Seed("cmdb_ci_linux_server", fake.Seeding{Rows: 4})
	r.instance.Seed("service_offering", fake.Seeding{Rows: 2})
	r.export()
	r.verify(0)
	client, err := sr.NewClient(sr.URLs(registry.URL()))
	require.NoError(t, err)
	for subject, column := range map[string]string{"cmdb_ci_linux_server": "kernel_release", "service_offering": "price"} {
		registered, err := client.SchemaByVersion(t.Context(), subject, -1)
		require.NoError(t, err)
		assert.Contains(t, registered.Schema.Schema, column)
	}

	r.instance.Delete("cmdb_ci", servers[0])
	r.instance.Reclassify("cmdb_ci", servers[1], "service_offering", nil)
	r.export()
	assert.Equal(t, 5, r.kafka.Count(t, "sn.cmdb_ci_linux_server"), "the tombstone goes to the topic of its class")
	assert.Equal(t, 3, r.kafka.Count(t, "sn.service_offering"))
	time.Sleep(time.Second) // A change in the second of the run is excused.
	assert.Equal(t, []string{servers[1]}, r.verify(1).Tables[1].Ghost)
	r.verify(0, "--repair")
	assert.Equal(t, 6, r.kafka.Count(t, "sn.cmdb_ci_linux_server"))
	assert.Equal(t, 3, r.kafka.Count(t, "sn.service_offering"))
}

func TestVerifyTakesARowThatWasReclassifiedOutOfTheTableForAnExit(t *testing.T) {
	r := newCommandRig(t, 3, commandPipeline{table: "deletes: tombstone"})
	r.export()
	r.instance.Reclassify("task", r.ids[0], "change_request", nil, fake.At(time.Now().Add(-time.Hour)))
	assert.Empty(t, r.verify(0).Tables[0].Ghost, "on_filter_exit is ignore")
	assert.Contains(t, r.expect(0, "verify", r.path, "--id", r.ids[0]).Output, "its class is no longer incident")

	r.configure(commandPipeline{table: "on_filter_exit: delete"})
	assert.Equal(t, []string{r.ids[0]}, r.verify(1, "--since", fake.Stamp(time.Now().Add(-2*time.Hour))).Tables[0].Ghost)
	r.verify(0, "--repair")
}

func TestCheckNamesASubclassesFieldAndDeletesThatAreNotAudited(t *testing.T) {
	r := newCommandRig(t, 3, commandPipeline{table: "deletes: event", moreTables: "{name: cmdb_ci, fields: [os]}, " +
		"{name: cmdb_ci, alias: whole, fields: [os], subclass_fields: true}, {name: sys_journal_field, cursor_field: sys_created_on, deletes: event}"})
	r.instance.Seed("cmdb_ci_server", fake.Seeding{Rows: 1})
	r.instance.Update("incident", r.ids[1], fake.Row{"comments": "A note"})
	r.instance.Delete("incident", r.ids[0])

	lines := checkLines(t, 1, r.path, r.env)
	assert.Contains(t, lines, "fields names os, which is not a column of cmdb_ci but of its subclasses (cmdb_ci_computer); set subclass_fields: true")
	assert.Contains(t, lines, "ok fields whole")
	assert.Contains(t, lines, "ok audit incident")
	assert.Contains(t, lines, "audit sys_journal_field: deletes will probably send nothing: deletes from a sys_ table are not audited")
	assert.NotContains(t, lines, "ok audit sys_journal_field")
}
