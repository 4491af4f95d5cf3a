package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// awaitReplicationShown waits until "state side: error warnings" of the named replication matches a pattern.
func awaitReplicationShown(t *testing.T, p *harness.Process, name, pattern string) (found status.Replication) {
	t.Helper()
	harness.EventuallyNoError(t, func() error {
		var report status.Report
		_, page := p.Get("/servicenow/status")
		if err := json.Unmarshal([]byte(page), &report); err != nil {
			return err
		}
		var all []string
		for _, r := range report.Replications {
			words := fmt.Sprintf("%s %s: %s%s", r.State, r.ErrorSide, r.Error, strings.Join(r.Warnings, "; "))
			if r.Name == name && regexp.MustCompile(pattern).MatchString(words) {
				found = r
				return nil
			}
			all = append(all, r.Name+": "+words)
		}
		return fmt.Errorf("%s does not match %s among\n%s", name, pattern, strings.Join(all, "\n"))
	})
	return found
}

func TestHermesTopicWithANarrowDestinationHoldsUpNoOtherAndSaysWhy(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	require.NoError(t, r.CreateTopic("wide", 12))
	r.kafka.CreateTopic(t, "wide", 1)
	wide := [][]*kgo.Record{fakehermes.Samples(0, 60, 12), fakehermes.Samples(60, 120, 12)}
	for i, log := range wide {
		require.NoError(t, fakehermes.Write(t.Context(), r.side(i+1).Addrs, fakehermes.Prefix+"wide", log))
	}
	r.env["HERMES_TOPICS"] = "wide," + hermesTopic
	p := r.start("hermes-to-kafka.yaml", "output.kafka_franz.max_in_flight=10")
	broken := awaitReplicationShown(t, p, "wide [SN] -> wide [kafka]", "^failed destination: .*too few partitions")
	assert.False(t, broken.ErrorSince.IsZero())
	p.WaitUntil("the cause in the log", func() bool {
		return regexp.MustCompile(`topic=snc.acme.wide state=failed .*too few partitions`).MatchString(p.Output())
	})
	p.WaitForLog("Replication status: wide [SN] -> wide [kafka] state=failed")
	hermesAwaitNotReady(p, "too few partitions")

	assert.Zero(t, r.awaitOnKafka(p, r.write(1, 0, 40), r.write(2, 40, 80)))
	awaitReplicationShown(t, p, "events [SN] -> events [kafka]", "^running : $")

	_, err := r.kafka.Admin(t).UpdatePartitions(t.Context(), 12, "wide")
	require.NoError(t, err)
	assert.Zero(t, r.await(wide, func() []*kgo.Record { return r.kafka.ReadAll(t, "wide") }))
	awaitReplicationShown(t, p, "wide [SN] -> wide [kafka]", "^running : $")
}

func TestKafkaTopicsThatHermesDoesNotTakeHoldUpNoOtherAndSayWhy(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnKafka()
	r.kafka.CreateTopic(t, "wide", 70) // More of its partitions than max_in_flight are beyond Hermes' 32.
	r.kafka.CreateTopic(t, "large", 1, "max.message.bytes=4000000")
	require.NoError(t, fakehermes.Write(t.Context(), r.kafka.Addrs, "wide", fakehermes.Samples(0, 70, 70)))
	require.NoError(t, fakehermes.Write(t.Context(), r.kafka.Addrs, "large", []*kgo.Record{{Key: []byte("pat"), Value: make([]byte, 1_900_000)}}))
	r.env["KAFKA_TOPICS"], r.env["HERMES_BYTES_PER_SECOND"] = "wide,large,"+hermesTopic, "20KB"
	p := r.toHermes("max_message_bytes=1MB")
	awaitReplicationShown(t, p, "wide [kafka] -> wide [SN]", "^failed destination: .*too few partitions")
	large := awaitReplicationShown(t, p, "large [kafka] -> large [SN]", "^failed destination: .*offset 0.*at most 2 MB")
	assert.NotContains(t, large.Error, `"pat"`, "the port is open to anyone")
	awaitReplicationShown(t, p, "events [kafka] -> ? [SN]", "^idle : $")
	hermesAwaitNotReady(p, "too few partitions")
	assert.Zero(t, r.awaitOnHermes(p, r.write(0, 0, 40)))
}

func TestHermesCopiesIntoTwoClustersNeedAGroupEachAndSaySo(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	other := *r
	other.kafka, other.env = harness.FakeKafka(t, kfake.ClusterID("staging")), maps.Clone(r.env)
	other.env["KAFKA_BROKERS"] = other.kafka.Seeds()
	first, second := r.fromHermes(), other.fromHermes()
	for p, cluster := range map[*harness.Process]string{first: "staging", second: "local"} {
		p.WaitForLog("HERMES_GROUP")
		awaitReplicationShown(t, p, "events [SN] -> ? [kafka]", `group snc.acme.snconnect is shared with a copy into another cluster \("`+cluster)
	}

	require.Zero(t, second.Terminate())
	other.env["HERMES_GROUP"] = "snconnect-staging"
	second = other.fromHermes()
	log := r.write(1, 0, 40)
	r.awaitOnKafka(first, log)
	other.awaitOnKafka(second, log)
	assert.NotContains(t, second.Output(), "is shared")
}

const idleReplications = `
http: {address: '${ADDRESS}'}
hermes:
  instance: acme
  host: 127.0.0.1
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
  ports: '${HERMES_PORTS}'
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
clusters:
  - name: prod
    seed_brokers: ['${KAFKA_BROKERS}']
    replications:
      - {direction: from_servicenow, servicenow_topic: events, topic: events}
      - {direction: from_servicenow, servicenow_topic: events, topic: narrow}
      - {direction: to_servicenow, topic: narrow, servicenow_topic: absent, create_topics: {enabled: false}}
      - {direction: to_servicenow, topic: alerts, servicenow_topic: alerts}
      - {direction: to_servicenow, topic: alerts, servicenow_topic: mapped, processors: [mapping: 'root = throw(content().string())']}
      - {direction: to_servicenow, topic: alerts, servicenow_topic: small, max_message_bytes: 1KB, processors: [mapping: 'root = range(0, 999)']}
      - {direction: to_servicenow, topic: off, servicenow_topic: off, active: false}
`

func TestReplicationsShowTheTroubleOfEitherSideWhileIdle(t *testing.T) {
	const events, alerts = "events [SN] -> events [prod]", "alerts [prod] -> alerts [SN]"
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	r.kafka.CreateTopic(t, "narrow", 1)
	r.kafka.CreateTopic(t, "alerts", 1)
	r.env["ADDRESS"] = harness.FreeAddr(t)
	path := harness.WriteFile(t, "replications.yaml", idleReplications)
	ask := func(flags ...string) string {
		return harness.MustRun(t, harness.Command{Args: append([]string{"status", path}, flags...), Env: r.env})
	}
	assert.Regexp(t, `^No process is running(?s:.*)alerts \[SN\] +stopped`, ask())

	p := harness.Start(t, harness.Command{Args: []string{"replicate", path}, Env: r.env})
	p.HTTPAddr = r.env["ADDRESS"]
	awaitReplicationShown(t, p, "events [SN] -> narrow [prod]", "^failed destination: .*it has 1, and the source has 4.*add partitions")
	awaitReplicationShown(t, p, "narrow [prod] -> absent [SN]", "^failed destination: .*create the topic")
	awaitReplicationShown(t, p, alerts, "^idle : $")
	assert.Regexp(t, `! events \[SN\] -> narrow \[prod\] \(destination\), since (?s:.*)REPLICATION .*\n.* failed (?s:.*)off \[SN\] +inactive`, ask())
	p.WaitForLog("Replication status: narrow [prod] -> absent [SN] state=failed")

	r.kafka.Produce(t, "alerts", kgo.StringRecord("12345"))
	copied := awaitReplicationShown(t, p, alerts, "^running : $")
	p.WaitUntil("the metrics", func() bool {
		_, page := p.Get("/metrics")
		return strings.Contains(page, `servicenow_replication_bytes_total{cluster="prod",direction="to_servicenow",replication="`+alerts+`",stream=""} 5`)
	})
	assert.Len(t, copied.BytesPerMinute, 60)
	mapped := awaitReplicationShown(t, p, "alerts [prod] -> mapped [SN]", "^failed processor: .*a processor fails on offset 0.*add a catch")
	assert.NotContains(t, mapped.Error, "12345")
	awaitReplicationShown(t, p, "alerts [prod] -> small [SN]", "^failed destination: .*processors that shrink or drop")

	r.SetState(2, fakehermes.Silent)
	awaitReplicationShown(t, p, events, "^degraded source: Hermes cluster 2 .*do not answer")
	r.SetState(2, fakehermes.Up)
	r.kafka.Cluster.Close()
	awaitReplicationShown(t, p, events, "^failed destination: Kafka: cannot reach the brokers")
	awaitReplicationShown(t, p, alerts, "^failed source: Kafka: cannot reach the brokers")

	require.NoError(t, os.WriteFile(path, []byte(idleReplications[:strings.Index(idleReplications, "      - {direction: to_servicenow, topic: off")]), 0o600))
	p.WaitUntil("the metrics of the one that was removed to go", func() bool {
		_, page := p.Get("/metrics")
		return !strings.Contains(page, "off [prod]")
	})
	require.NoError(t, os.WriteFile(path, []byte(idleReplications+"  - {nonsense"), 0o600))
	assert.Contains(t, ask("--json"), `"servicenow_topic": "alerts"`, "while the file is broken")
}
