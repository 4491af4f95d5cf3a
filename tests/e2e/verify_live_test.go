package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/coordination"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/tests/harness"
)

const verifySharedCache = `redpanda: {seed_brokers: ['${BROKERS}'], topic: cursors}`

// resent says, for each record of a topic after the first few, whether a reader sent it for a request.
func (r *commandRig) resent(topic string, after int) (byReader []bool) {
	for _, record := range r.kafka.ReadAll(r.t, topic)[after:] {
		isResent := false
		for _, header := range record.Headers {
			isResent = isResent || header.Key == meta.ResendID
		}
		byReader = append(byReader, isResent)
	}
	return byReader
}

// followToTheEnd also waits until the backfill is over, since a repair is refused before that.
func (r *commandRig) followToTheEnd() *harness.Process {
	reader := r.follow()
	reader.WaitForLog("backfill complete")
	return reader
}

func TestVerifyRepairHandsItsFindingsToTheRunningReader(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		commandPipeline
		env   harness.Env
		flags []string
	}{
		"bolt":                         {commandPipeline{table: "deletes: tombstone"}, harness.Env{"HTTP": "true"}, nil},
		"memory, and no deletes":       {commandPipeline{cache: "memory: {}"}, harness.Env{"HTTP": "true"}, []string{"--ghosts", "all"}},
		"a shared cache":               {commandPipeline{table: "deletes: event", cache: verifySharedCache}, nil, nil},
		"a reader that is hard to see": {commandPipeline{table: "deletes: tombstone", cache: verifySharedCache}, harness.Env{"POLL": "1h"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommandRig(t, 10, c.commandPipeline)
			for name, value := range c.env {
				r.env[name] = value
			}
			r.instance.Delete("incident", r.instance.Insert("incident", nil, verifyLongAgo()), verifyLongAgo())
			reader := r.followToTheEnd()
			r.env["POLL"] = "1s" // Or the checkpoint would be watched for half a minute.
			r.damage()
			r.instance.Update("incident", r.ids[7], fake.Row{"short_description": "Quiet"}, fake.Unstamped())

			output := r.verify(0, slices.Concat([]string{"--content", "--repair"}, c.flags)...).output
			assert.Contains(t, output, "Repair sent 3 rows and 1 delete.")
			assert.Equal(t, []bool{true, true, true, true}, r.resent(verifyTopic, 10))
			assert.Equal(t, 10, r.verify(0, slices.Concat([]string{"--content"}, c.flags)...).Tables[0].Counts["equal"])
			assert.Zero(t, reader.Terminate())
			assert.NotContains(t, reader.Output(), "taken over")
		})
	}
}

// aliasOnShard returns one that belongs to the first or the second of two shards.
func aliasOnShard(shard int) string {
	for n := 0; ; n++ {
		if alias := fmt.Sprint("changes", n); coordination.ShardOf(alias, 2) == shard {
			return alias
		}
	}
}

func TestVerifyRepairWritesOnlyForTheShardThatIsDown(t *testing.T) {
	const changes = "sn.change_request"
	other := aliasOnShard(1 - coordination.ShardOf("incident", 2))
	r := newCommandRig(t, 10, commandPipeline{
		moreTables: "{name: change_request, alias: " + other + "}", cache: verifySharedCache, input: "shard: {count: 2, index: ${SHARD} }",
	})
	ids := r.instance.Seed("change_request", fake.Seeding{Rows: 5})
	r.env["SHARD"] = fmt.Sprint(coordination.ShardOf(other, 2))
	down := harness.Start(t, harness.Command{Args: []string{"run", r.path}, Env: r.env})
	down.WaitForLog("backfill complete")
	require.Zero(t, down.Terminate())
	r.env["SHARD"] = fmt.Sprint(coordination.ShardOf("incident", 2))
	r.followToTheEnd()
	r.instance.Update("incident", r.ids[0], nil, verifyLongAgo())
	r.instance.Update("change_request", ids[0], nil, verifyLongAgo())

	assert.Contains(t, r.verify(0, "--repair").output, "Repair sent 2 rows")
	assert.Equal(t, []bool{true}, r.resent(verifyTopic, 10))
	assert.Equal(t, []bool{false}, r.resent(changes, 5))
}

func TestVerifyRepairWritesItselfAfterAnOrderlyStopOnASharedCache(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{cache: verifySharedCache})
	r.export()
	missing, _, _ := r.damage()
	r.verify(0, "--repair", "--yes")
	assert.Contains(t, harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic)), missing)
	assert.Equal(t, []bool{false, false}, r.resent(verifyTopic, 10))
	for _, entry := range r.kafka.ReadAll(t, "cursors") {
		assert.NotContains(t, string(entry.Key), ".requests", "no time goes on offering it to a reader")
	}
}

func TestVerifyRepairLeavesATableAloneDuringItsBackfill(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{processors: "{sleep: {duration: '${STALL:0s}'}}", cache: verifySharedCache})
	r.kafka.CreateTopic(t, verifyTopic, 1)
	r.env["STALL"] = "1h"
	reader := harness.Start(t, harness.Command{Args: []string{"run", r.path}, Env: r.env})
	reader.WaitUntil("a checkpoint", func() bool { return strings.Contains(r.expect(0, "status", r.path).Output, "backfill") })
	r.env["STALL"] = "0s"
	assert.Contains(t, r.verify(1, "--repair", "--live").output, "its backfill is still under way")
	assert.Zero(t, r.kafka.Count(t, verifyTopic))
	reader.Kill()
}

func TestVerifyRepairReachesTheTopicOfASubclassThroughTheRunningReader(t *testing.T) {
	const servers, offerings = "sn.cmdb_ci_linux_server", "sn.service_offering"
	r := newCommandRig(t, 1, commandPipeline{
		moreTables: "{name: cmdb_ci, subclass_fields: true, deletes: tombstone, on_filter_exit: delete}", cache: verifySharedCache,
		kafka: `topic: 'sn.${! @servicenow_class | @table }', key: '${! @servicenow_sys_id }', ` + verifyHeaders,
	})
	ids := r.instance.Seed("cmdb_ci_linux_server", fake.Seeding{Rows: 3})
	offering := r.instance.Seed("service_offering", fake.Seeding{Rows: 2})[0]
	r.export()
	r.instance.Delete("cmdb_ci", ids[0], fake.Unaudited())
	r.instance.Delete("cmdb_ci", offering, fake.Unaudited())
	r.instance.Reclassify("cmdb_ci", ids[1], "service_offering", nil, verifyLongAgo())
	r.follow().WaitForLog("resuming")

	assert.Contains(t, r.verify(0, "--repair", "--live").output, "and 3 deletes")
	assert.Equal(t, []bool{true, true}, r.resent(servers, 3))
	assert.NotContains(t, r.resent(offerings, 2), false)
	assert.Equal(t, 3, r.verify(0).Tables[1].Counts["equal"])
}

func TestVerifyRepairLeavesAPausedOrParkedTableAloneAndSaysSo(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{moreTables: "{name: change_request, query: '${QUERY:active=true}'}"})
	r.env["HTTP"] = "true"
	r.instance.Insert("change_request", fake.Row{"active": "true"}, verifyLongAgo())
	r.export()
	r.env["QUERY"] = "active!=false" // The reader refuses a changed query.
	reader := r.follow()
	reader.WaitForLog("parked")
	r.expect(0, "pause", r.path, "--table", "incident")
	r.instance.Update("incident", r.ids[0], nil, verifyLongAgo())
	r.instance.Insert("change_request", fake.Row{"active": "true"}, verifyLongAgo())

	found := r.verify(1, "--repair")
	assert.Equal(t, []string{"incident", "change_request"}, found.Unrepaired)
	assert.Contains(t, found.output, "incident was not repaired: it is paused")
	assert.Contains(t, found.output, "change_request was not repaired: it is parked")
	require.Zero(t, reader.Terminate())
	assert.Contains(t, r.verify(1, "--repair", "--table", "incident").output, "it is paused")
	assert.Contains(t, r.verify(1, "--repair", "--live", "--table", "change_request").output, "no process at http.address reads it")
	assert.Equal(t, []int{10, 1}, []int{r.kafka.Count(t, verifyTopic), r.kafka.Count(t, "sn.change_request")})
}

func TestVerifyRepairLeavesATableAloneThatIsParkedOnAnotherHost(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{
		table: "query: '${QUERY:active!=x}'", moreTables: "{name: change_request}", cache: verifySharedCache,
	})
	r.instance.Update("incident", r.ids[1], nil)
	r.export()
	r.env["QUERY"] = "active!=y"
	r.follow().WaitForLog("parked")
	r.instance.Update("incident", r.ids[0], nil, verifyLongAgo())
	assert.Contains(t, r.verify(1, "--repair", "--table", "incident").output, "incident was not repaired: it is parked")
	assert.Equal(t, 5, r.kafka.Count(t, verifyTopic))
}

func TestVerifyRepairDoesNotWriteForAShardWithAFileOfItsOwn(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{input: "shard: {count: 2, index: ${SHARD} }"})
	r.env["SHARD"] = fmt.Sprint(coordination.ShardOf("incident", 2))
	r.followToTheEnd()
	r.instance.Update("incident", r.ids[0], nil, verifyLongAgo())

	r.env["SHARD"], r.env["STATE"] = fmt.Sprint(1-coordination.ShardOf("incident", 2)), t.TempDir()
	require.NoError(t, os.WriteFile(r.env["STATE"]+"/cursors.db", nil, 0o600))
	assert.Contains(t, r.verify(1, "--repair").output, "another shard reads it")
	assert.Equal(t, 5, r.kafka.Count(t, verifyTopic))
}
