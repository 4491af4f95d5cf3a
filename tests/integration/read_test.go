//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// readShipped prepares config/servicenow-to-kafka.yaml to copy an instance's incidents.
func readShipped(t *testing.T, in *fake.Instance, broker harness.Broker) (start func() *harness.Process, prefix string) {
	server := in.Serve()
	t.Cleanup(server.Close)
	prefix = harness.UniqueName(t) + "."
	env := harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		"SERVICENOW_POLL_INTERVAL": "1s", "SERVICENOW_DELETES": "tombstone", "KAFKA_COMPACT_TOPICS": "true",
		"KAFKA_BROKERS": broker.Seeds(), "KAFKA_TOPIC_PREFIX": prefix, "KAFKA_DEAD_LETTER_TOPIC": prefix + "dead",
		"CHECKPOINT_PATH": filepath.Join(t.TempDir(), "cursors.db"),
	}
	return func() *harness.Process {
		return harness.StartPipelineFile(t, harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"), env)
	}, prefix
}

func TestReadSurvivesTwentyKillsUnderChurn(t *testing.T) {
	t.Parallel()
	broker := harness.RealKafka(t)
	// Slow enough for some of the kills to fall in the backfill.
	in := fake.New(fake.Options{Seed: 7, CountersOnly: true, Settings: fake.Settings{Latency: fake.Latency{PerValue: 5 * time.Microsecond, Slots: 2}}})
	in.Seed("incident", fake.Seeding{Rows: 8000, HiddenShare: 0.05})
	start, prefix := readShipped(t, in, broker)
	topic := prefix + "incident"
	broker.CreateTopic(t, topic, 3)
	stopChurn := in.StartChurn(fake.Churn{Table: "incident", PerSecond: 60, InsertShare: 0.2, DeleteShare: 0.1, LateShare: 0.1, LateBy: 2 * time.Second})

	random := rand.New(rand.NewPCG(7, 0))
	for range 20 {
		before, p := broker.Count(t, topic), start()
		p.WaitUntil("the topic grows", func() bool { return broker.Count(t, topic) > before })
		// The instant of the kill is what varies, so this is real time.
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		p.Kill()
	}
	stopChurn()
	start()

	harness.Eventually(t, "late changes commit", func() bool { return in.Uncommitted() == 0 })
	table := in.VisibleRows("incident")
	harness.EventuallyNoError(t, func() error {
		latest := harness.LatestByKey(broker.KcatReadAll(t, topic))
		if len(latest) != len(table) {
			return fmt.Errorf("the topic has %d keys and the table %d rows", len(latest), len(table))
		}
		for _, row := range table {
			var sent fake.Row
			if err := json.Unmarshal([]byte(latest[row["sys_id"]]), &sent); err != nil || !assert.ObjectsAreEqual(row, sent) {
				return fmt.Errorf("the table has\n%v\nand the topic\n%v", row, sent)
			}
		}
		return nil
	})
	t.Logf("%d rows match, from %d records", len(table), broker.Count(t, topic))
}

func TestReadSendsAnOversizedRowToTheDeadLetterTopicAndGoesOn(t *testing.T) {
	t.Parallel()
	broker := harness.RealKafka(t)
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 20})
	in.Insert("incident", fake.Row{"sys_id": "huge", "description": strings.Repeat("x", 3<<20)}, fake.At(in.Now().Add(-time.Hour)))
	start, prefix := readShipped(t, in, broker)
	start()

	dead := broker.WaitForRecords(t, prefix+"dead", 1)
	assert.Equal(t, "huge", string(dead[0].Key))
	assert.Contains(t, string(dead[0].Value), "max_message_bytes")
	in.Update("incident", "huge", fake.Row{"description": "short now"})
	records := broker.WaitForRecords(t, prefix+"incident", 21)
	require.Len(t, records, 21)
	assert.Contains(t, harness.LatestByKey(records)["huge"], "short now")

	configs, err := broker.Admin(t).DescribeTopicConfigs(t.Context(), prefix+"incident")
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(configs[0].Configs, func(c kadm.Config) bool {
		return c.Key == "cleanup.policy" && c.MaybeValue() == "compact"
	}), "the pipeline created the topic compacted")
}
