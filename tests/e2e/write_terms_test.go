package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const reportResources = `
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}}
  - {label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}
`

func TestMessagesNamePeopleAndRecordsInTheirOwnTerms(t *testing.T) {
	r := newWriteRig(t)
	pat := r.instance.Insert("sys_user", fake.Row{"email": "pat@example.com"})
	server := r.instance.Insert("cmdb_ci", fake.Row{"name": "db1", "serial_number": "7", "sys_domain": "theirs"})
	r.instance.Set(func(s *fake.Settings) { s.Domain = "ours" })
	r.produce(
		`{"name":"db1","serial_number":7,"owned_by":"pat@example.com"}`,
		`{"name":"db1","serial_number":8,"managed_by":"pat@example.com"}`,
		`{"name":"db2","serial_number":7,"owned_by":"nobody@example.com"}`,
	)
	p := harness.StartPipeline(t, writeInput+writeOutput+`
    table: cmdb_ci
    operation: upsert
    correlation_fields: [name, serial_number]
    references: {owned_by: email}
    query_no_domain: true
    success_output: ok
    error_output: dead
metrics: {prometheus: {}}
`+reportResources, r.env)

	good, dead := r.reports(p, "ok", 2), r.reports(p, "dead", 1)[0]
	row := r.instance.Get("cmdb_ci", server)
	assert.Equal(t, pat, row["owned_by"])
	assert.Equal(t, []any{"updated", new(1), row["sys_updated_on"]}, []any{good[0].Outcome, good[0].ModCount, good[0].UpdatedOn})
	assert.Equal(t, []any{"created", []string{"managed_by"}}, []any{good[1].Outcome, good[1].Unresolved})
	assert.Equal(t, []any{"unresolved_reference", []string{"owned_by"}}, []any{dead.Class, dead.Unresolved})
	assert.Contains(t, dead.Error, "nobody@example.com")
	_, metrics := p.Get("/metrics")
	assert.Regexp(t, `servicenow_write_unresolved_references_total\{.*table="cmdb_ci"\} 2`, metrics)
}

func TestLintRefusesABusinessKeyThatCannotWork(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		`correlation_field: name, correlation_query: "serial_number=${! this.serial_number }"`: "under correlation_fields instead",
		`correlation_field: name, correlation_fields: [serial_number]`:                         "are both set",
	} {
		path := harness.WriteFile(t, "pipeline.yaml", "output: "+checkWriter("table: cmdb_ci, "+settings))
		result := harness.Run(t, harness.Command{Args: []string{"lint", path}, Env: harness.Env{"URL": "acme", "PASSWORD": "p"}})
		require.Equal(t, 1, result.Code)
		assert.Contains(t, result.Output, want)
	}
}
