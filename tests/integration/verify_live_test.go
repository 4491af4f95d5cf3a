//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/tests/harness"
)

const liveRepairPipeline = `
http: {enabled: false}
input:
  servicenow_table:
    url: ${URL}
    auth: {username: '${USERNAME}', password: '${PASSWORD}'}
    tables: [{name: u_first, deletes: tombstone}, {name: u_second, deletes: tombstone}]
    poll_interval: 500ms
    page_size: 50
    late_commit_window: 3s
    checkpoint_cache: cursors
    coordination: {seed_brokers: ['${BROKERS}'], consumer_group: '${NAME}', session_timeout: 6s}
output:
  kafka_franz:
    seed_brokers: ['${BROKERS}']
    topic: '${NAME}.${! @table }'
    key: '${! @servicenow_sys_id }'
    metadata: {include_prefixes: [servicenow_]}
cache_resources:
  - label: cursors
    redpanda: {seed_brokers: ['${BROKERS}'], topic: '${NAME}.checkpoints'}
`

func TestALiveRepairUnderChurnSurvivesAKillInMidResend(t *testing.T) {
	t.Parallel()
	const rows, unstamped, unaudited = 1000, 600, 20
	broker, instance, name := harness.RealKafka(t), fake.New(fake.Options{CountersOnly: true}), harness.UniqueName(t)
	server := instance.Serve()
	t.Cleanup(server.Close)
	tables, ids := []string{"u_first", "u_second"}, map[string][]string{}
	for _, table := range tables {
		instance.Define(fake.Table{Name: table, Columns: []fake.Column{{Name: "u_changed"}, {Name: "u_note"}}})
		ids[table] = instance.Seed(table, fake.Seeding{Rows: rows})
		broker.CreateTopic(t, name+"."+table, 3)
	}
	file := harness.WriteFile(t, "pipeline.yaml", liveRepairPipeline)
	env := harness.Env{"URL": server.URL, "USERNAME": fake.Username, "PASSWORD": fake.Password, "BROKERS": broker.Seeds(), "NAME": name}
	start := func() *harness.Process { return harness.StartPipelineFile(t, file, env, "--set", "http.enabled=true") }
	replicas := []*harness.Process{start(), start()}
	owners := map[string]*harness.Process{}
	harness.Eventually(t, "each replica to have copied a table", func() bool {
		clear(owners)
		for _, replica := range replicas {
			_, metrics := replica.Get("/metrics")
			if assigned := replicasAssigned.FindAllStringSubmatch(metrics, -1); len(assigned) == 1 {
				owners[assigned[0][1]] = replica
			}
		}
		return len(owners) == 2 && !slices.ContainsFunc(tables, func(table string) bool {
			return !strings.Contains(replicas[0].Output()+replicas[1].Output(), table+": backfill complete")
		})
	})

	var stopChurns []func()
	for _, table := range tables {
		for _, id := range ids[table][:unstamped] {
			instance.Update(table, id, fake.Row{"u_note": "changed without its stamp"}, fake.Unstamped())
		}
		for _, id := range ids[table][unstamped : unstamped+unaudited] {
			instance.Delete(table, id, fake.Unaudited())
		}
		stop := instance.StartChurn(fake.Churn{Table: table, PerSecond: 10, InsertShare: 0.2, DeleteShare: 0.1, TimeField: "u_changed"})
		t.Cleanup(stop)
		stopChurns = append(stopChurns, stop)
	}
	repair := harness.Start(t, harness.Command{Args: []string{"verify", "--content", "--repair", file}, Env: env})
	const planned = "of u_second again"

	// The first table's resend gets some pages out, and is then held until its replica is dead.
	pages, held, killed := make(chan struct{}, 4), make(chan struct{}, 1), make(chan struct{})
	instance.SetFaults(func(req fake.Request) fake.Fault {
		isPageOfIDs := req.Table == "u_first" && strings.Contains(req.Query, "sys_idIN") && strings.Count(req.Query, ",") >= 40
		if isPageOfIDs && strings.Contains(repair.Output(), planned) {
			select {
			case pages <- struct{}{}:
			case <-killed:
			default:
				select {
				case held <- struct{}{}:
				default:
				}
				return fake.Fault{Delay: 2 * time.Second}
			}
		}
		return fake.Fault{}
	})
	repair.WaitUntil("the resend to be under way", func() bool { return len(held) > 0 })
	owners["u_first"].Kill()
	close(killed)
	assert.Equal(t, 2, strings.Count(repair.Output(), "through the running reader"))
	resent := len(slices.DeleteFunc(broker.ReadAll(t, name+".u_first"), func(r *kgo.Record) bool { return headerOf(r, meta.ResendID) == "" }))
	require.True(t, resent > 0 && resent < unstamped*3/4, "the kill came after %d rows of the resend", resent)

	require.Zero(t, repair.Wait(), repair.Output())
	t.Log(repair.Output())
	for _, stop := range stopChurns {
		stop()
	}
	for _, table := range tables {
		harness.EventuallyNoError(t, func() error { return topicDiffers(broker.ReadAll(t, name+"."+table), instance.Rows(table)) })
		requireVersionsOnlyRise(t, broker.ReadAll(t, name+"."+table))
	}
}

func headerOf(record *kgo.Record, name string) string {
	for _, header := range record.Headers {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

// topicDiffers does not rely on verify, which is what is being tested.
func topicDiffers(records []*kgo.Record, rows []fake.Row) error {
	latest := harness.LatestByKey(records)
	if len(latest) != len(rows) {
		return fmt.Errorf("the topic has %d rows, and the table %d", len(latest), len(rows))
	}
	for _, row := range rows {
		var held fake.Row
		if err := json.Unmarshal([]byte(latest[row["sys_id"]]), &held); err != nil || !assert.ObjectsAreEqual(row, held) {
			return fmt.Errorf("the table has %v, and the topic %v", row, held)
		}
	}
	return nil
}

// requireVersionsOnlyRise takes a delete for a row's last version, since none is restored.
func requireVersionsOnlyRise(t *testing.T, records []*kgo.Record) {
	last := map[string]*kgo.Record{}
	modCount := func(record *kgo.Record) int {
		count, err := strconv.Atoi(headerOf(record, meta.ModCount))
		require.NoError(t, err)
		return count
	}
	for _, record := range records {
		if before := last[string(record.Key)]; before != nil && record.Value != nil {
			require.NotNil(t, before.Value, "%s came back after its delete", record.Key)
			require.GreaterOrEqual(t, modCount(record), modCount(before), "%s went back", record.Key)
		}
		last[string(record.Key)] = record
	}
}
