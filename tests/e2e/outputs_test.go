package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// outputCase is what it takes to try the promises that every output makes.
type outputCase struct {
	// settings are the output's own fields, on one line.
	settings string
	prepare  func(*fake.Instance)
	good     func(n int) string
	// bad is refused by the instance, for reason.
	bad, reason string
	// table gets a row for each good message.
	table string
}

var outputCases = map[string]outputCase{
	"servicenow_import_set": {
		settings: "table: u_feed, batch_api: true",
		prepare: func(in *fake.Instance) {
			in.DefineStaging("u_feed", fake.Column{Name: "u_title"}, fake.Column{Name: "u_fault"})
			in.AddTransformMap(fake.TransformMap{
				Name: "Feed", Staging: "u_feed", Target: "incident", Fields: map[string]string{"u_title": "short_description"},
				OnBefore: func(row fake.Row) fake.Script { return fake.Script{Error: row["u_fault"]} },
			})
		},
		good: func(n int) string { return fmt.Sprintf(`{"u_title":%d}`, n) },
		bad:  `{"u_fault":"No such caller"}`, reason: "No such caller",
		table: "incident",
	},
	"servicenow_event": {
		settings: "key: '${! this.node }'",
		prepare: func(in *fake.Instance) {
			denyReadingEvents(in)
			refuse := func(event fake.Row) string { return event["type"] }
			in.Set(func(s *fake.Settings) { s.Events = fake.EventSettings{Refuse: refuse, OnBadEvent: fake.BadEventSpoils} })
		},
		good: func(n int) string { return fmt.Sprintf(`{"node":"web%d","severity":2}`, n) },
		bad:  `{"node":"db","severity":2,"type":"No such type"}`, reason: "No such type",
		table: "em_event",
	},
	"servicenow_attachment": {
		settings: "table: incident, sys_id: a, file_name: '${! content() }', settle_time: 10ms",
		prepare: func(in *fake.Instance) {
			in.Insert("incident", fake.Row{"sys_id": "a"})
			in.Set(func(s *fake.Settings) { s.Attachments.Extensions = []string{"log"} })
		},
		good: func(n int) string { return fmt.Sprint("job", n, ".log") },
		bad:  "job.exe", reason: "exe is not an authorized file extension", table: "sys_attachment",
	},
	"servicenow_cmdb": {
		settings: "data_source: ServiceNow",
		good: func(n int) string {
			return fmt.Sprintf(`{"className":"cmdb_ci_linux_server","values":{"name":"web%d"}}`, n)
		},
		bad: `{"className":"cmdb_ci_linux_server","values":{"os":"Linux"}}`, reason: "missing minimum set of input values",
		table: "cmdb_ci_linux_server",
	},
}

func outputPipeline(name, settings string) string {
	return writeInput + `
output:
  ` + name + `: {` + previewLogin + `, retry: {initial_interval: 10ms, max_interval: 100ms},
    success_output: ok, error_output: dead, ` + settings + `}
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}}
  - {label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}
`
}

func TestEveryOutputReportsABadMessageAloneAndHoldsForARevokedRole(t *testing.T) {
	t.Parallel()
	const count, badAt = 100, 37
	for name, c := range outputCases {
		t.Run(name, func(t *testing.T) {
			r := newWriteRig(t)
			if c.prepare != nil {
				c.prepare(r.instance)
			}
			var bodies []string
			for n := range 2 * count {
				bodies = append(bodies, c.good(n))
			}
			bodies[badAt] = c.bad
			r.produce(bodies[:count]...)
			p := harness.StartPipeline(t, outputPipeline(name, c.settings), r.env)
			r.records(p, "ok", count-1)
			dead := r.reports(p, "dead", 1)
			require.Len(t, dead, 1)
			assert.Equal(t, badAt, dead[0].Source.Offset)
			assert.Contains(t, dead[0].Error, c.reason)
			assert.Equal(t, c.bad, dead[0].Original.Body)

			r.instance.Set(func(s *fake.Settings) { s.RoleRevoked = true })
			refusals := func() int { return r.instance.Stats().ByStatus[403] + r.instance.Stats().ByStatus[400] }
			r.produce(bodies[count:]...)
			p.WaitForLog("is held")
			before := refusals()
			p.WaitUntil("further tries", func() bool { return refusals() >= before+5 })
			r.instance.Set(func(s *fake.Settings) { s.RoleRevoked = false })
			assert.Len(t, r.records(p, "ok", 2*count-1), 2*count-1)
			assert.Equal(t, 1, r.broker.Count(t, "dead"))
			assert.Equal(t, 2*count-1, r.instance.Count(c.table))
		})
	}
}
