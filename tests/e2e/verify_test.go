package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestVerifyFindsAndRepairsLossWhateverThePipelineWrites(t *testing.T) {
	t.Parallel()
	const keepTombstones = `root = if @operation == "delete" { content() } else `
	for name, p := range map[string]commandPipeline{
		"headers":                    {},
		"the body alone":             {kafka: verifyKeyed},
		"deletes as events":          {table: "deletes: event", kafka: verifyKeyed},
		"display values":             {table: "deletes: tombstone, display_value: all", kafka: verifyKeyed},
		"displayed times":            {table: "deletes: tombstone, display_value: true", kafka: verifyKeyed},
		"a prefixed key":             {kafka: `topic: sn.incident, key: 'inc:${! @servicenow_sys_id }'`},
		"a hashed key":               {kafka: `topic: sn.incident, key: '${! @servicenow_sys_id.hash("sha1").encode("hex") }'`},
		"renamed fields":             {kafka: verifyKeyed, processors: `{mapping: '` + keepTombstones + `{ {"id": this.sys_id, "at": @servicenow_updated_ms, "seen": now()} }'}`},
		"no version but the content": {kafka: verifyKeyed, processors: `{mapping: '` + keepTombstones + `{ {"title": this.short_description} }'}`},
		"the record's time": {
			kafka:      verifyKeyed + `, timestamp_ms: '${! @servicenow_updated_ms }'`,
			processors: `{mapping: '` + keepTombstones + `{ {"seen": now()} }'}`,
		},
		"an envelope with no key": {
			table: "deletes: event", kafka: "topic: sn.incident",
			processors: `{mapping: 'root = {"op": if @operation == "delete" { "d" } else { "u" }, "after": this, "ts": now()}'}`,
		},
		"resources behind a fallback": {
			output:     `{fallback: [{reject_errored: {resource: out}}, {drop: {}}]}`,
			processors: `{resource: name_topic}`,
			extra: `processor_resources: [{label: name_topic, mapping: 'meta to = "short"'}]` + "\n" +
				`output_resources: [{label: out, redpanda: {seed_brokers: ['${BROKERS}'], topic: '${! @to }', topic_map: {short: sn.incident}, key: '${! @servicenow_sys_id }'}}]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if p.table == "" {
				p.table = "deletes: tombstone"
			}
			r := newCommandRig(t, 50, p)
			r.export()
			missing, stale, ghost := r.damage()

			found := r.verify(1)
			table := found.Tables[0]
			assert.Equal(t, [][]string{{missing}, {stale}, {ghost}}, [][]string{table.Missing, table.Stale, table.Ghost})
			assert.Equal(t, 48, table.Counts["equal"])
			assert.NotEqual(t, table.InstanceSHA256, table.TopicSHA256)
			assert.Contains(t, found.output, missing)
			assert.Equal(t, 50, r.kafka.Count(t, verifyTopic), "verify alone writes nothing")

			assert.Contains(t, r.verify(0, "--repair").output, "will send 2 rows of incident again and 1 delete")
			assert.Equal(t, 53, r.kafka.Count(t, verifyTopic))
			table = r.verify(0).Tables[0]
			assert.Equal(t, 50, table.Counts["equal"])
			assert.Equal(t, table.InstanceSHA256, table.TopicSHA256)
		})
	}
}

func TestVerifyReadsAnOldConnectorsRecordsBeforeStartFrom(t *testing.T) {
	r := newCommandRig(t, 30, commandPipeline{table: "deletes: tombstone, start_from: " + time.Now().UTC().Add(-time.Hour).Format(time.RFC3339)})
	r.kafka.CreateTopic(t, verifyTopic, 2)
	keys := []string{`%s`, `"%s"`, `{"sysId":"%s"}`, `{"schema":{},"payload":{"sys_id":"%s"}}`, `Struct{sys_id=%s}`, `other %.3s`}
	for i, id := range r.ids {
		value, err := json.Marshal(map[string]any{"schema": map[string]string{"type": "struct"}, "payload": r.instance.Get("incident", id)})
		require.NoError(t, err)
		if i != 7 {
			r.produce(&kgo.Record{Key: fmt.Appendf(nil, keys[i%len(keys)], id), Value: value, Partition: int32(i % 2)})
		}
	}
	r.produce(&kgo.Record{Key: fmt.Appendf(nil, keys[3], r.ids[8])})
	r.instance.Delete("incident", r.ids[8])
	r.instance.Delete("incident", r.ids[9], fake.At(time.Now().Add(-2*time.Hour)))
	r.instance.Delete("incident", r.ids[10])

	table := r.verify(1).Tables[0]
	assert.Equal(t, []string{r.ids[7]}, table.Missing)
	assert.Equal(t, []string{r.ids[10]}, table.Ghost, "only the delete after start_from was this pipeline's to send")
	r.verify(0, "--repair")
}

func TestVerifyLeavesOutRowsBeforeStartFromAndOutsideTheWindow(t *testing.T) {
	r := newCommandRig(t, 60, commandPipeline{table: "start_from: " + time.Now().AddDate(0, 0, -10).Format(time.DateOnly)})
	r.export()
	sent := r.kafka.Count(t, verifyTopic)
	assert.Equal(t, sent, r.verify(0).Tables[0].Counts["equal"])
	assert.Equal(t, 60-sent, r.verify(1, "--since", "beginning").Tables[0].Counts["missing"])
	stamp := r.instance.Get("incident", r.ids[2])["sys_updated_on"]
	assert.Equal(t, []string{r.ids[2]}, r.verify(1, "--since", stamp, "--until", stamp).Tables[0].Missing)
}

func TestVerifyJudgesGhostsByWhatThePipelineWasToDelete(t *testing.T) {
	r := newCommandRig(t, 30, commandPipeline{})
	r.export()
	deleted, exited, hidden := r.ids[0], r.ids[1], r.ids[2]
	r.instance.Delete("incident", deleted)
	r.instance.Update("incident", exited, fake.Row{"short_description": "out"})
	r.instance.Hide("incident", hidden)
	r.produce(&kgo.Record{Key: []byte(strings.Repeat("a", 32)), Value: []byte(`{}`), Headers: []kgo.RecordHeader{{Key: "table", Value: []byte("problem")}}})

	const query = "query: short_description!=out, "
	r.configure(commandPipeline{table: query})
	assert.Equal(t, 3, r.verify(0).Tables[0].Counts["left_behind"])
	assert.ElementsMatch(t, []string{deleted, exited}, r.verify(1, "--ghosts", "all").Tables[0].Ghost)
	r.configure(commandPipeline{table: query + "deletes: tombstone, on_filter_exit: ignore"})
	assert.Equal(t, []string{deleted}, r.verify(1).Tables[0].Ghost)
	r.configure(commandPipeline{table: query + "deletes: tombstone, on_filter_exit: delete"})
	assert.ElementsMatch(t, []string{deleted, exited}, r.verify(1).Tables[0].Ghost)
	anHourAgo := fake.Stamp(time.Now().Add(-time.Hour))
	assert.ElementsMatch(t, []string{deleted, exited}, r.verify(1, "--since", anHourAgo).Tables[0].Ghost, "old records, but they went in the window")
	r.verify(0, "--until", anHourAgo)
}

func TestVerifyFollowsRowsThatAreDroppedRoutedOrShareATopic(t *testing.T) {
	to := func(topic string) string {
		return `{kafka_franz: {seed_brokers: ['${BROKERS}'], key: '${! @servicenow_sys_id }', topic: ` + topic + `}}`
	}
	r := newCommandRig(t, 60, commandPipeline{
		table: "deletes: tombstone", moreTables: "{name: change_request, deletes: tombstone}",
		processors: `{mapping: 'root = if this.short_description.catch("") == "noise" { deleted() }'}`,
		output:     `{switch: {cases: [{check: 'this.short_description.catch("") == "rare"', output: ` + to("rare") + `}, {output: ` + to(verifyTopic) + `}]}}`,
	})
	changes := r.instance.Seed("change_request", fake.Seeding{Rows: 10})
	r.instance.Insert("incident", fake.Row{"short_description": "noise"})
	r.instance.Insert("incident", fake.Row{"short_description": "rare", "sys_id": strings.Repeat("f", 32)})
	r.export()
	counts := r.verify(0).Tables[0].Counts
	assert.Equal(t, []int{61, 1}, []int{counts["equal"], counts["dropped"]})
	r.verify(0, "--table", "change_request")

	r.instance.Delete("change_request", changes[0])
	assert.Contains(t, r.verify(1).output, changes[0])
	r.verify(0, "--repair")
}

func TestVerifyCrossesHiddenPages(t *testing.T) {
	r := newCommandRig(t, 400, commandPipeline{})
	rows := r.instance.Rows("incident")
	for _, row := range rows[5:399] {
		r.instance.Hide("incident", row["sys_id"])
	}
	r.export()
	r.instance.Update("incident", rows[399]["sys_id"], nil)
	assert.Equal(t, []string{rows[399]["sys_id"]}, r.verify(1).Tables[0].Stale)
}

func TestVerifySeesAnOlderVersionWrittenLastAndUnstampedChanges(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{})
	r.export()
	first := r.kafka.ReadAll(t, verifyTopic)[0]
	r.instance.Update("incident", string(first.Key), nil)
	r.export()
	r.produce(&kgo.Record{Key: first.Key, Value: first.Value, Headers: first.Headers})
	assert.Equal(t, []string{string(first.Key)}, r.verify(1).Tables[0].Stale)
	r.verify(0, "--repair")

	r.instance.Update("incident", r.ids[4], fake.Row{"short_description": "Quiet"}, fake.Unstamped())
	assert.Equal(t, []string{r.ids[4]}, r.verify(1, "--content").Tables[0].Stale)
	r.verify(0, "--content", "--repair")
	assert.Contains(t, harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic))[r.ids[4]], "Quiet")
}

func TestVerifyCannotTellRatherThanPass(t *testing.T) {
	r := newCommandRig(t, 60, commandPipeline{kafka: verifyKeyed, processors: `{mapping: 'root.seen = now()'}`})
	r.export()
	assert.Equal(t, 60, r.verify(3).Tables[0].Counts["unknown"])

	r.configure(commandPipeline{table: "deletes: tombstone"})
	r.verify(0, "--repair")
	r.instance.SetFaults(fake.When(func(req fake.Request) bool { return strings.Contains(req.Query, "sys_id>c^") }, fake.Next(100, fake.Fault{Kind: fake.CutJSON})))
	assert.Equal(t, "could_not_tell", r.verify(3).Verdict, "a scan that did not finish")
	r.instance.SetFaults(nil)

	r.instance.SetAccess("incident", func(a *fake.Access) { a.DeniedAsEmpty = true })
	assert.Contains(t, r.verify(3, "--repair").output, "found no row")
	assert.Equal(t, 120, r.kafka.Count(t, verifyTopic), "an empty scan deletes nothing")
}

func TestVerifyAllowsForChurnWithoutHidingALoss(t *testing.T) {
	r := newCommandRig(t, 300, commandPipeline{table: "deletes: tombstone"})
	r.instance.Delete("incident", r.instance.Insert("incident", nil))
	reader := r.follow()
	stop := r.instance.StartChurn(fake.TypicalChurn("incident", 20))
	harness.Eventually(t, "changes to flow", func() bool { return r.kafka.Count(t, verifyTopic) > 320 })
	r.verify(0, "--wait", "90s")
	assert.Contains(t, r.expect(2, "verify", r.path, "--repair").Stderr, "a reader is running")
	stop()
	require.Zero(t, reader.Terminate())
	r.export()

	// With the reader stopped, rows change just before the scan comes to them.
	rows := r.instance.Rows("incident")
	var once sync.Once
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		if scansTheLastRange(req) {
			once.Do(func() {
				r.instance.Update("incident", rows[len(rows)-1]["sys_id"], nil)
				r.instance.Delete("incident", rows[len(rows)-2]["sys_id"])
				r.instance.Insert("incident", fake.Row{"sys_id": strings.Repeat("f", 32)})
			})
		}
		return fake.Fault{}
	})
	r.instance.Update("incident", rows[0]["sys_id"], nil)
	table := r.verify(1).Tables[0]
	assert.Equal(t, []string{rows[0]["sys_id"]}, table.Stale)
	assert.Equal(t, []int{3, 0, 0}, []int{table.Counts["changing"], table.Counts["missing"], table.Counts["ghost"]})
}

func TestVerifyRepairSparesAGhostThatCameBack(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{table: "deletes: tombstone"})
	r.export()
	r.instance.Delete("incident", r.ids[0])
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		if strings.HasPrefix(req.Query, "documentkeyIN") {
			r.instance.Restore("incident", r.ids[0], fake.Unstamped())
		}
		return fake.Fault{}
	})
	assert.Contains(t, r.verify(0, "--repair").output, "sent 0 rows and 0 deletes")
	assert.Equal(t, 10, r.kafka.Count(t, verifyTopic))
}

func TestVerifyRepairDoesNotTrustAFallback(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{
		output: `{fallback: [{kafka_franz: {seed_brokers: ['${BROKERS}'], max_message_bytes: 20KB, ` + verifyKeyed + `}}, {drop: {}}]}`,
	})
	large := r.instance.Insert("incident", fake.Row{"description": strings.Repeat("x", 30_000)})
	r.export()
	assert.Equal(t, []string{large}, r.verify(1, "--repair").Tables[0].Missing)
}

func TestVerifyComparesADump(t *testing.T) {
	r := newCommandRig(t, 30, commandPipeline{table: "deletes: tombstone", output: `{file: {path: '${STATE}/out.jsonl'}}`})
	var clean, saved, bare strings.Builder
	saved.WriteString("\ufeffsys_id,sys_updated_on,sys_mod_count\r\n\r\n")
	for _, row := range r.instance.Rows("incident") {
		fmt.Fprintf(&clean, "%s\t%s\t%s\n", row["sys_id"], row["sys_updated_on"], row["sys_mod_count"])
		fmt.Fprintf(&saved, "%q,\"%sZ\",%s\r\n", row["sys_id"], strings.Replace(row["sys_updated_on"], " ", "T", 1), row["sys_mod_count"])
		fmt.Fprintln(&bare, row["sys_id"])
	}
	dump := func(content string) string { return "--dump=" + harness.WriteFile(t, "dump.tsv", content) }
	r.verify(0, dump(clean.String()))
	assert.Equal(t, 30, r.verify(3, dump(bare.String())).Tables[0].Counts["unknown"])
	assert.Equal(t, 30, r.verify(1, dump("")).Tables[0].Counts["missing"])
	assert.Contains(t, r.verify(2, dump(r.ids[0]+"\t03/04/2026 10:00:00\n")).output, "line 1: the stamp")
	assert.Contains(t, r.verify(2).output, "--dump")

	missing, stale, ghost := r.damage()
	tables := r.verify(1, dump(clean.String())).Tables
	assert.Equal(t, [][]string{{missing}, {stale}, {ghost}}, [][]string{tables[0].Missing, tables[0].Stale, tables[0].Ghost})
	assert.Equal(t, tables, r.verify(1, dump(saved.String())).Tables)
}

func TestVerifyExitsTwoOnMistakes(t *testing.T) {
	r := newCommandRig(t, 1, commandPipeline{})
	for cause, args := range map[string][]string{
		"one pipeline file": {},
		"not defined":       {r.path, "--nope"},
		"no such file":      {r.path + ".absent"},
		"ambiguous":         {r.path, "--since", "03/04/2026"},
		"no such table":     {r.path, "--table", "problem"},
		"would overwrite":   {r.path, "--evidence", r.path},
	} {
		assert.Contains(t, r.expect(2, append([]string{"verify"}, args...)...).Stderr, cause)
	}
	assert.Contains(t, r.expect(0, "verify", r.path, "--help").Stdout, "--evidence FILE")
	assert.Contains(t, r.expect(2, "checkpoint", "--json", "show", r.path).Stderr, "flags go after show or reset")
	r.env["PASSWORD"] = "it's"
	assert.Contains(t, r.expect(2, "verify", r.path).Stderr, "YAML would change or reject the secret")
	r.env["PASSWORD"] = fake.Password
	delete(r.env, "BROKERS")
	assert.Contains(t, r.expect(2, "verify", r.path).Stderr, "not set: BROKERS")
}
