package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func refuseBadIncidents(in *fake.Instance) {
	in.SetAccess("incident", func(a *fake.Access) {
		a.BusinessRule = func(attempt fake.Attempt) string {
			rule, _ := strings.CutPrefix(attempt.Row["description"], "breaks ")
			return rule
		}
	})
}

func hundredIncidents(descriptions map[int]string) (values []string) {
	for i := range 100 {
		values = append(values, fmt.Sprintf(`{"short_description":"alert %d","description":%q}`, i, descriptions[i]))
	}
	return values
}

func TestShippedWritePipelineDeadLettersOneRecordOfAHundred(t *testing.T) {
	for _, batchAPI := range []bool{false, true} {
		t.Run(fmt.Sprint("batch_api=", batchAPI), func(t *testing.T) {
			r := newWriteRig(t)
			refuseBadIncidents(r.instance)
			values := hundredIncidents(map[int]string{41: "breaks Check caller"})
			r.produce(values...)
			p := r.startFile("config", "kafka-to-servicenow.yaml", harness.Env{"SERVICENOW_BATCH_API": strconv.FormatBool(batchAPI)})

			good, dead := r.reports(p, "ok", 99), r.reports(p, "dead", 1)
			_, metrics := p.Get("/metrics")
			require.Equal(t, 0, p.Terminate())
			assert.Len(t, r.instance.Writes("incident", ""), 99)
			assert.Equal(t, batchAPI, r.instance.Stats().Batches > 0)
			require.Len(t, good, 99)
			row := r.instance.Get("incident", good[7].SysID)
			assert.Equal(t, "alert 7", row["short_description"])
			want := writeReport{
				Operation: "create", Outcome: "created", Table: "incident", SysID: row["sys_id"], Number: row["number"],
				Status: 201, Attempts: 1, DroppedFields: []string{}, ModCount: new(0), UpdatedOn: row["sys_updated_on"],
			}
			want.Source.Topic, want.Source.Offset = "in", 7
			assert.Equal(t, want, good[7])

			require.Len(t, dead, 1)
			assert.Equal(t, []any{"rejected", "business_rule", 403, "Operation Failed", 41, values[41]},
				[]any{dead[0].Outcome, dead[0].Class, dead[0].Status, dead[0].Message, dead[0].Source.Offset, dead[0].Original.Body})
			assert.Contains(t, dead[0].Detail, "Check caller")
			assert.Regexp(t, `servicenow_writes_total\{.*operation="create",outcome="created".*table="incident"\} 99`, metrics)
			assert.Regexp(t, `servicenow_writes_in_flight\{.*\} 0`, metrics)
			assert.Regexp(t, `servicenow_write_latency_ns_count\{.*\} 100`, metrics)
		})
	}
}

func TestShippedWritePipelineTakesItsOperationFromTheRecord(t *testing.T) {
	r := newWriteRig(t)
	kept, gone := r.instance.Insert("incident", fake.Row{}), r.instance.Insert("incident", fake.Row{})
	const copied = "0123456789abcdef0123456789abcdef"
	r.broker.Produce(t, "in",
		&kgo.Record{Key: []byte("host-7"), Value: []byte(`{"short_description":"new"}`)},
		&kgo.Record{Key: []byte(kept), Value: []byte(`{"state":2}`)},
		&kgo.Record{Key: []byte(gone)},
		&kgo.Record{Key: []byte(copied), Value: []byte(`{"state":3}`), Headers: []kgo.RecordHeader{{Key: "operation", Value: []byte("READ")}}},
		&kgo.Record{Key: []byte(kept), Value: []byte(`{"sys_id":"` + copied + `","state":6}`)},
		&kgo.Record{Key: []byte(kept), Value: []byte{}},
		&kgo.Record{Value: []byte(`{"no_such_field":"` + strings.Repeat(`\"`, 400_000) + `"}`)},
	)
	p := r.startFile("config", "kafka-to-servicenow.yaml", nil)

	var outcomes []string
	for _, report := range r.reports(p, "ok", 4) {
		outcomes = append(outcomes, report.Outcome)
	}
	assert.Equal(t, []string{"created", "updated", "deleted", "created"}, outcomes)
	dead := map[int]writeReport{}
	for _, report := range r.reports(p, "dead", 3) {
		dead[report.Source.Offset] = report
	}
	assert.Contains(t, dead[4].Error, "make them agree")
	assert.Contains(t, dead[5].Error, "is not a tombstone")
	assert.Nil(t, dead[6].Original, "a report too large for Kafka goes without the message")
	assert.Equal(t, "2", r.instance.Get("incident", kept)["state"])
	assert.Equal(t, "3", r.instance.Get("incident", copied)["state"])
	assert.Nil(t, r.instance.Get("incident", gone))
}

func TestFallbackGetsEachFailedWriteWithItsOwnError(t *testing.T) {
	r := newWriteRig(t)
	refuseBadIncidents(r.instance)
	r.produce(hundredIncidents(map[int]string{3: "breaks Rule 3", 60: "breaks Rule 60"})...)
	p := harness.StartPipeline(t, writeFallback, r.env)
	r.reports(p, "dead", 2)
	r.produce(`{"description":"breaks Rule 100"}`) // a batch of one

	dead := r.reports(p, "dead", 3)
	require.Len(t, dead, 3)
	for _, report := range dead {
		assert.Contains(t, report.Error, fmt.Sprintf("'Rule %d^", report.Source.Offset))
	}
	assert.Len(t, r.instance.Writes("incident", ""), 98)
}

func TestStoppingDuringAnOutageDeadLettersNothing(t *testing.T) {
	r := newWriteRig(t)
	r.instance.SetAccess("incident", func(a *fake.Access) { a.WriteDenied = true })
	r.produce(hundredIncidents(nil)...)
	p := harness.StartPipeline(t, writeFallback, r.env)
	p.WaitForLog("is held")
	p.Terminate()
	assert.Zero(t, r.broker.Count(t, "dead"))

	r.instance.SetAccess("incident", func(a *fake.Access) { a.WriteDenied = false })
	p = harness.StartPipeline(t, writeFallback, r.env)
	p.WaitUntil("every row", func() bool { return r.instance.Count("incident") == 100 })
}

func TestDeadLetterReplayKeepsTheDerivedID(t *testing.T) {
	r := newWriteRig(t)
	// The write commits and its answer is lost, so it is reported as unknown although the record exists.
	r.instance.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.Reset, AfterCommit: true})))
	r.broker.Produce(t, "in", &kgo.Record{
		Value:   []byte(`{"short_description": "once"}`),
		Headers: []kgo.RecordHeader{{Key: "event", Value: []byte("e1")}, {Key: "Authorization", Value: []byte("Bearer hush")}},
	})
	output := writeOutput + `
    table: incident
    idempotency_key: '${! @event }'
    report_request_body: true
    success_output: ok
    error_output: dead
`
	resources := `
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}}
  - {label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}
`
	p := harness.StartPipeline(t, writeInput+output+"    on_ambiguous_create: fail\n"+resources, r.env)
	dead := r.reports(p, "dead", 1)[0]
	assert.Equal(t, "unknown", dead.Outcome)
	assert.Equal(t, "once", dead.RequestBody["short_description"])
	assert.NotContains(t, dead.Original.Metadata, "Authorization")

	replay := harness.StartPipeline(t, `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [dead]}
  processors:
    - mapping: |
        meta = this.original.metadata
        root = this.original.body.or(this.original.body_base64.decode("base64"))
`+output+resources, r.env)
	again := r.reports(replay, "ok", 1)[0]
	assert.Equal(t, []any{"duplicate", dead.SysID, "in"}, []any{again.Outcome, again.SysID, again.Source.Topic})
	assert.Equal(t, 1, r.instance.Count("incident"))
}

func TestMappedMessagesNeedTheirKeyButTombstonesDoNot(t *testing.T) {
	r := newWriteRig(t)
	gone := r.instance.Insert("incident", fake.Row{})
	r.produce(`{"title":"a","id":"nullable"}`, `{"title":"b"}`, `not JSON`)
	r.broker.Produce(t, "in", &kgo.Record{Key: []byte(gone)})
	p := harness.StartPipeline(t, writeInput+writeOutput+`
    table: incident
    idempotency_key: 'alert-${! this.correlation_id }'
    error_output: dead
pipeline:
  processors:
    - mapping: 'root = {"short_description": this.title, "correlation_id": this.id}'
output_resources:
  - {label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}
`, r.env)
	dead := map[int]string{}
	for _, report := range r.reports(p, "dead", 2) {
		dead[report.Source.Offset] = report.Error
	}
	assert.Contains(t, dead[1], "idempotency_key came out empty")
	assert.Contains(t, dead[2], "a processor failed")
	p.WaitUntil("the create and the delete", func() bool { return len(r.instance.Writes("incident", "")) == 2 })
	assert.Nil(t, r.instance.Get("incident", gone))
}

func TestFailingSuccessOutputRepeatsNoWrite(t *testing.T) {
	r := newWriteRig(t)
	id := r.instance.Insert("incident", fake.Row{})
	r.produce(`{"sys_id":"`+id+`","work_notes":"once"}`, `{"short_description":"other"}`)
	p := harness.StartPipeline(t, writeInput+writeOutput+`
    table: incident
    retry: {initial_interval: 10ms}
    success_output: ok
output_resources:
  - label: ok
    reject_errored:
      kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}
    processors:
      - mapping: 'root = if this.outcome == "updated" && counter() < 3 { throw("not yet") }'
`, r.env)
	assert.Len(t, r.reports(p, "ok", 2), 2)
	p.WaitForLog("did not take 1 reports")
	assert.Len(t, r.instance.Writes("incident", id), 1)
}

func TestWriterEndsTheProcessOnAPermanentFailure(t *testing.T) {
	for name, c := range map[string]struct{ settings, password, want string }{
		"wrong password":     {"table: incident", "wrong", "check auth.username"},
		"unknown table":      {"table: incidents", fake.Password, "the table does not exist"},
		"misspelt key field": {"table: incident\n    correlation_field: corelation_id", fake.Password, "has no field corelation_id"},
		"no allowed tables":  {"table: '${! @table }'", fake.Password, "needs allowed_tables"},
		"fail alone":         {"table: incident\n    on_ambiguous_create: fail", fake.Password, "needs error_output"},
		"unknown resource":   {"table: incident\n    error_output: nowhere", fake.Password, `no output resource labelled "nowhere"`},
		"constant key":       {"table: incident\n    idempotency_key: event_id", fake.Password, "the same for every message"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newWriteRig(t)
			r.env["SERVICENOW_PASSWORD"] = c.password
			p := harness.StartPipeline(t, writeInput+writeOutput+"    "+c.settings, r.env)
			assert.NotZero(t, p.Wait())
			assert.Contains(t, p.Output(), c.want)
			assert.LessOrEqual(t, r.instance.Stats().FailedLogins, 2)
		})
	}
}
