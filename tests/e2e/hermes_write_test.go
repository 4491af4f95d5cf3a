package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestKafkaToHermesSurvivesFailoverAndKill(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnKafka()
	r.createOnHermes()
	// Each blow is struck while one partition is held, so that it is sure to find writes in flight.
	hold := func(cluster int) *kfake.FaultHandle {
		return r.Cluster(cluster).Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{2}, Err: kerr.NotEnoughReplicas, Count: -1})
	}
	log := r.write(0, 0, 20_000)
	p := r.toHermes()
	p.WaitUntil("the first records", func() bool { return r.count(1) >= 10_000 })
	held := hold(1)
	log = append(log, r.write(0, 20_000, 60_000)...)
	p.WaitUntil("a write to be held", func() bool { return held.Hits() > 0 })
	r.FailOver()
	p.WaitUntil("records on the other cluster", func() bool { return r.count(2) >= 5000 })

	held = hold(2)
	log = append(log, r.write(0, 60_000, 100_000)...)
	p.WaitUntil("a write to be held", func() bool { return held.Hits() > 0 })
	p.Kill()
	held.Remove()

	p = r.toHermes()
	t.Logf("%d records were repeated", r.awaitOnHermes(p, log))
	assert.Empty(t, r.Refusals())
	assert.Zero(t, p.Terminate())
}

func TestHermesOutputFollowsEveryKindOfFailover(t *testing.T) {
	for name, opts := range map[string]fakehermes.Options{
		"plain": {}, "kept connections": {KeepConnections: true}, "same id": {SameClusterID: true},
		"Kafka 3": {Kafka3: true}, "Kafka 3, same id, kept connections": {Kafka3: true, SameClusterID: true, KeepConnections: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHermesRig(t, opts)
			r.createOnKafka()
			p := r.toHermes() // neither cluster has the topic
			for round, cluster := range []int{1, 2, 1} {
				before := r.count(cluster)
				log := r.write(0, round*100, round*100+100)
				p.WaitUntil("the records", func() bool { return r.count(cluster) >= before+100 })
				r.await([][]*kgo.Record{log}, func() []*kgo.Record { return r.side(cluster).ReadAll(t, hermesFullTopic) })
				p.WaitUntil("the statistics", func() bool { return hermesMetric(p, "messages_total") == float64(round*100+100) })
				r.FailOver()
			}
			assert.Empty(t, r.Refusals())
		})
	}
}

func TestHermesOutageHoldsTheStreamAndAnOversizedMessageFailsAlone(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnKafka()
	r.kafka.CreateTopic(t, "dead", 1)
	p := harness.StartPipeline(t, `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [events], max_yield_batch_bytes: 9MB}
output:
  fallback:
    - servicenow_hermes:
        instance: https://ACME.service-now.com/nav_to.do
        host: ${HERMES_HOST}
        ports: [${HERMES_PORTS}]
        keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
        truststore: {path: '${HERMES_TRUSTSTORE}'}
        topic: snc.acme.events
        compression: gzip
        preserve_partitions: true
        create_topics: {enabled: true}
    - kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}
      processors: [mapping: 'root = @fallback_error']
`, r.env)
	p.WaitReady()
	r.SetState(1, fakehermes.Down)
	log := r.write(0, 0, 40)
	huge := &kgo.Record{Topic: hermesTopic, Key: []byte("too-big"), Value: make([]byte, 2_100_000)}
	require.NoError(t, r.kafka.Client(t, kgo.ProducerBatchMaxBytes(3<<20)).ProduceSync(t.Context(), huge).FirstErr())
	log = append(log, r.write(0, 40, 80)...)
	hermesAwaitNotReady(p, "cannot reach the brokers")
	hermesAwaitState(p, "producer", "failed")

	r.SetState(1, fakehermes.Up)
	assert.Zero(t, r.awaitOnHermes(p, log))
	dead := r.kafka.WaitForRecords(t, "dead", 1)
	require.Len(t, dead, 1)
	assert.Regexp(t, `key "too-big" \(2100007 bytes\) to topic snc.acme.events.*at most 2 MB.*offset \d+`, string(dead[0].Value))
	assert.Empty(t, r.Refusals())
	p.WaitReady()
}

func TestHermesTopicsGetAtMost32PartitionsAndKeepOrderPerKey(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.kafka.CreateTopic(t, hermesTopic, 40)
	var records []*kgo.Record
	for i := range 50 {
		records = append(records, &kgo.Record{Partition: 39, Value: fmt.Append(nil, i)}, &kgo.Record{Partition: 5, Key: []byte("k"), Value: fmt.Append(nil, i)})
	}
	r.kafka.Produce(t, hermesTopic, records...)
	r.env["PRESERVE_PARTITIONS"] = "false"
	r.toHermes().WaitUntil("the records", func() bool { return r.count(1) == 100 })
	assert.Len(t, r.Cluster(1).PartitionInfos(hermesFullTopic), 32)
	next, home := map[string]int{}, map[string]int32{"": 39 % 32, "k": int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(records[1], 32))}
	for _, got := range r.side(1).ReadAll(t, hermesFullTopic) {
		key := string(got.Key)
		require.Equal(t, fmt.Sprint(home[key], next[key]), fmt.Sprintf("%d %s", got.Partition, got.Value))
		next[key]++
	}
	assert.Empty(t, r.Refusals())
}

func TestHermesRateCapSpreadsWritesOut(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnKafka()
	r.env["HERMES_BYTES_PER_SECOND"] = "10KB"
	p := r.toHermes()
	p.WaitReady()
	began := time.Now()
	r.kafka.Produce(t, hermesTopic, &kgo.Record{Value: make([]byte, 40_000)})
	p.WaitUntil("the record", func() bool { return r.count(1) == 1 })
	assert.GreaterOrEqual(t, time.Since(began), 3*time.Second, "one second's worth is free, and the rest is paid for")
}

func TestHermesWithoutIdempotenceSaysWhichSwitchToTurn(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{NoIdempotence: true})
	r.createOnKafka()
	log := r.write(0, 0, 40)
	p := r.toHermes()
	p.WaitForLog("set idempotent_write to false")
	p.Kill()
	assert.Zero(t, r.awaitOnHermes(r.toHermes("idempotent_write=false"), log))
}

func TestHermesBothDirectionsOnOneTopicDoNotLoop(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnKafka()
	r.createOnHermes()
	local, near, far := r.write(0, 0, 100), r.write(1, 100, 200), r.write(2, 200, 300)
	from, to := r.fromHermes(), r.toHermes()
	r.awaitOnKafka(from, near, far)
	r.awaitOnHermes(to, local)
	to.WaitUntil("both directions to have read everything", func() bool {
		lags, _ := r.kafka.Admin(t).Lag(t.Context(), "snconnect-to-hermes")
		lag := lags["snconnect-to-hermes"].Lag
		return hermesMetric(from, "messages_total") >= 300 && !lag.IsEmpty() && lag.Total() == 0
	})
	assert.Equal(t, []int{300, 200, 100}, []int{r.count(0), r.count(1), r.count(2)})

	// A copy of a copy is no loop, as long as it goes somewhere new.
	r.env["KAFKA_TOPIC_PREFIX"], r.env["HERMES_GROUP"] = "audit.", "audit"
	r.fromHermes()
	assert.Len(t, r.kafka.WaitForRecords(t, "audit.events", 300), 300)
}

func TestHermesPipelinesKeepSecretsOutOfEcho(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.env["KAFKA_PASSWORD"] = "it's #1: secret"
	for _, file := range []string{"hermes-to-kafka.yaml", "kafka-to-hermes.yaml"} {
		path := harness.RepoPath(t, "config", file)
		harness.MustRun(t, harness.Command{Args: []string{"lint", path}, Env: r.env})
		echoed := harness.MustRun(t, harness.Command{Args: []string{"echo", path}, Env: r.env})
		assert.NotContains(t, echoed, fakehermes.Password)
		assert.NotContains(t, echoed, "#1")
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, strings.Count(string(source), "password: |2-"), strings.Count(echoed, "SECRET_SCRUBBED"))
	}
}
