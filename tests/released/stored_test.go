package released

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// The other stored formats have golden files beside their code: the checkpoint, the rewind request, the bolt file and
// derived ids. Shard assignment is pinned there too.

// During a rolling update, two releases share one consumer group and one cache.
func TestWhatReplicasShare(t *testing.T) {
	t.Parallel()
	instance, env := serveInstance(t)
	instance.Seed("incident", fake.Seeding{Rows: 1})
	broker := harness.FakeKafka(t)
	env["KAFKA_BROKERS"] = broker.Seeds()
	_, port, _ := strings.Cut(env["SERVICENOW_URL"], "127.0.0.1:")
	withoutPort := strings.NewReplacer(port, "PORT")

	broker.CreateTopic(t, "cursors", 1, "cleanup.policy=compact")
	broker.Produce(t, "cursors", kgo.KeyStringRecord(
		"servicenow.127.0.0.1_"+port+".tickets.sys_updated_on.rewind", `{"version":1,"id":"REQUEST","since":"2020-01-01 00:00:00"}`))
	p := harness.StartPipeline(t, `
input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    tables:
      - {name: incident, alias: tickets}
      - {name: change_request, cursor_field: sys_created_on}
      - {name: sys_user_group, full_refresh_interval: 24h}
    poll_interval: 200ms
    checkpoint_cache: cursors
    coordination: {seed_brokers: ['${KAFKA_BROKERS}']}
output: {drop: {}}
cache_resources: [{label: cursors, redpanda: {seed_brokers: ['${KAFKA_BROKERS}'], topic: cursors}}]
`, env)
	p.WaitReady()

	admin := broker.Admin(t)
	awaitKept(t, "replicas.txt", func(today facts) {
		for _, entry := range broker.ReadAll(t, "cursors") {
			subject := "cache " + withoutPort.Replace(string(entry.Key))
			today.add(subject, "key")
			if strings.HasSuffix(subject, ".rewound") {
				today.add(subject, "value %s", entry.Value)
			}
		}
		groups, err := admin.DescribeGroups(t.Context())
		require.NoError(t, err)
		for name, group := range groups {
			for _, member := range group.Members {
				if joined, ok := member.Join.AsConsumer(); ok && group.State == "Stable" {
					today.add("group "+name, "protocol %s %s", group.ProtocolType, group.Protocol)
					for _, topic := range joined.Topics {
						today.add("group "+name, "topic %s", withoutPort.Replace(topic))
					}
				}
			}
		}
	})
}

func TestConsumerGroupsOnHermes(t *testing.T) {
	t.Parallel()
	hermes, env := serveHermes(t)
	env["KAFKA_BROKERS"], env["HERMES_TOPICS"] = harness.FakeKafka(t).Seeds(), "events"
	harness.StartPipelineFile(t, harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), env).WaitReady()

	for n := 1; n <= 2; n++ {
		admin := harness.Broker{Addrs: hermes.Cluster(n).ListenAddrs()}.Admin(t)
		var names []string
		harness.Eventually(t, fmt.Sprint("a group on cluster ", n), func() bool {
			groups, err := admin.ListGroups(t.Context())
			require.NoError(t, err)
			names = groups.Groups()
			return len(names) > 0
		})
		assert.Equal(t, []string{"snc.acme.snconnect"}, names, "under another name, the committed offsets are lost")
	}
}

// copyEntry has the binary read the key "old" from a cache, and store its value under "new".
func copyEntry(t *testing.T, cache string) {
	p := harness.StartPipeline(t, `
input: {generate: {count: 1, mapping: 'root = ""'}}
pipeline: {processors: [{cache: {resource: c, operator: get, key: old}}]}
output: {cache: {target: c, key: new}}
cache_resources: [{label: c, `+cache+`}]
`, nil)
	require.Zero(t, p.Wait())
}

const entryValue = "{\"any\": \"bytes\"}\x00\xff"

func TestARedpandaEntryIsABareRecordInPartition0(t *testing.T) {
	t.Parallel()
	broker := harness.FakeKafka(t)
	topic := broker.NewTopic(t, 3, "cleanup.policy=compact")
	broker.Produce(t, topic, kgo.KeyStringRecord("old", "replaced"), kgo.KeyStringRecord("old", entryValue))

	copyEntry(t, fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: %s}", broker.Seeds(), topic))

	records := broker.ReadAll(t, topic)
	require.Len(t, records, 3)
	for _, record := range records {
		require.Zero(t, record.Partition)
	}
	assert.Equal(t, "new", string(records[2].Key))
	assert.Equal(t, entryValue, string(records[2].Value))
}
