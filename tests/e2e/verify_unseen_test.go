package e2e

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestVerifySaysHowManyRowsACLsHidAndTakesNoChangeForOne(t *testing.T) {
	r := newCommandRig(t, 60, commandPipeline{table: "query: short_description!=out"})
	r.instance.Hide("incident", r.instance.Insert("incident", fake.Row{"short_description": "out"}))
	r.instance.Hide("incident", r.ids[:7]...)
	r.export()
	found := r.verify(0)
	assert.Equal(t, []int{53, 7}, []int{found.Tables[0].Counts["rows"], found.Tables[0].Counts["hidden"]})
	assert.Contains(t, found.output, "ACLs hid 7 rows of incident")

	r.instance.Unhide("incident", r.ids[:7]...)
	r.verify(0, "--repair")
	rows := r.instance.Rows("incident")
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		if scansTheLastRange(req) {
			r.instance.Delete("incident", rows[len(rows)-1]["sys_id"])
			r.instance.Delete("incident", rows[len(rows)-2]["sys_id"])
		}
		return fake.Fault{}
	})
	found = r.verify(0)
	assert.Less(t, found.Tables[0].Counts["rows"], 60, "the rows went before the scan came to them")
	assert.NotContains(t, found.output, "ACLs")
}

func TestVerifyLeavesArchivedRowsInTheTopicUnlessAllGhostsCount(t *testing.T) {
	t.Parallel()
	for name, audited := range map[string]bool{"unaudited": false, "audited": true} {
		t.Run(name, func(t *testing.T) {
			r := newCommandRig(t, 10, commandPipeline{table: "deletes: tombstone", moreTables: "{name: task, deletes: tombstone}"})
			r.instance.Set(func(s *fake.Settings) { s.AuditArchiving = audited })
			r.export()
			r.instance.Hide("incident", r.ids[1])
			r.instance.Archive("incident", r.ids[0])
			r.instance.Archive("incident", r.ids[1])
			r.instance.Delete("incident", r.ids[2], fake.Unaudited())

			found := r.verify(1)
			for _, table := range found.Tables {
				assert.ElementsMatch(t, r.ids[:2], table.Archived)
				assert.Equal(t, r.ids[2:3], table.Ghost)
			}
			assert.Contains(t, found.output, "archived "+r.ids[0])
			assert.Contains(t, r.verify(0, "--repair").output, "sent 0 rows and 2 deletes")
			assert.Contains(t, harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic)), r.ids[0])
			assert.Contains(t, r.verify(0, "--repair", "--ghosts", "all").output, "sent 0 rows and 4 deletes")
			assert.Len(t, harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic)), 7)
		})
	}
}

func TestVerifyGoesOnWithoutAnArchiveThatIsDeniedButNotOneThatIsDown(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{table: "deletes: tombstone"})
	r.export()
	r.instance.Archive("incident", r.ids[0])
	r.instance.SetFaults(fake.When(func(req fake.Request) bool { return req.Table == "ar_incident" }, fake.Next(100, fake.Fault{Kind: fake.CutJSON})))
	r.verify(3, "--repair")
	assert.Equal(t, 5, r.kafka.Count(t, verifyTopic))

	r.instance.SetFaults(nil)
	r.instance.SetAccess("sys_db_object", func(a *fake.Access) { a.Denied = true })
	assert.Equal(t, r.ids[:1], r.verify(0).Tables[0].Archived)
	r.instance.SetAccess("ar_incident", func(a *fake.Access) { a.Denied = true })
	found := r.verify(1)
	assert.Equal(t, r.ids[:1], found.Tables[0].Ghost)
	assert.Contains(t, found.output, "cannot read ar_incident")
}

func TestVerifyReadsABoltCacheThatTheReaderHolds(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{
		processors: `{cache: {resource: cursors, operator: set, key: 'seen.${! @servicenow_sys_id }', value: '${! this.number }'}},
			{branch: {processors: [{cache: {resource: cursors, operator: get, key: 'seen.${! @servicenow_sys_id }'}}],
			result_map: 'root.cached = content().string()'}}`,
		output: `{reject_errored: {kafka_franz: {seed_brokers: ['${BROKERS}'], ` + verifyKeyed + `}}}`,
	})
	r.env["TMPDIR"] = t.TempDir()
	r.follow()
	assert.Equal(t, 10, r.verify(0, "--content").Tables[0].Counts["equal"], "a row that the cache lacked would be rejected")
	assert.Equal(t, []string{"in_topic equal"}, tracedStates(r.trace(0, r.ids[:1])))
	left, err := os.ReadDir(r.env["TMPDIR"])
	require.NoError(t, err)
	assert.Empty(t, left)

	r.env["TMPDIR"] += "/absent"
	assert.Regexp(t, "held by another process.*set TMPDIR", r.verify(3).output)
}

func TestVerifyWarnsBeforeItRunsProcessorsThatReachOutside(t *testing.T) {
	r := newCommandRig(t, 2, commandPipeline{})
	r.export()
	assert.NotContains(t, r.verify(0).output, "Warning")
	const call = `{http: {url: '${URL}/secret-path', retries: 0}}`
	r.configure(commandPipeline{
		processors: `{switch: [{check: 'false', processors: [{resource: outer}, {workflow: {branches: {lookup: {processors: [` + call + `]}}}}]}]}`,
		extra: `processor_resources: [{label: outer, try: [{resource: inner}]}, {label: inner, command: {name: cat}},` +
			`{label: unused, command: {name: tac}}]`,
	})
	warning := r.expect(0, "verify", r.path).Stderr
	assert.Regexp(t, `Warning: .* will really run: `, warning)
	assert.Contains(t, warning, "command (inner)")
	assert.Contains(t, warning, "http (pipeline.processors.0.switch.0.processors.1.workflow.branches.lookup.processors.0)")
	assert.NotContains(t, warning, "unused")
	assert.NotContains(t, warning, "secret-path")
}
