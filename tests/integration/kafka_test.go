//go:build integration

package integration

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

const kafkaCopyPipeline = `
input:
  kafka_franz:
    seed_brokers: ['${SOURCE}']
    topics: ['${IN}']
    consumer_group: '${IN}'
    session_timeout: 6s
    heartbeat_interval: 500ms
    fetch_max_wait: 500ms
    commit_period: 200ms
output:
  fallback:
    - kafka_franz:
        seed_brokers: ['${TARGET}']
        topic: '${OUT}'
        key: ${! @kafka_key }
        timestamp_ms: ${! @kafka_timestamp_ms }
        partitioner: manual
        partition: ${! @kafka_partition }
        copy_headers: true
        compression: ${CODEC:snappy}
    - kafka_franz: {seed_brokers: ['${SOURCE}'], topic: '${DEAD}'}
      processors: [mapping: 'root = @fallback_error']
`

func kafkaCopyEnv(t *testing.T, source, target harness.Broker, targetConfigs ...string) harness.Env {
	return harness.Env{
		"SOURCE": source.Seeds(), "IN": source.NewTopic(t, 4), "DEAD": source.NewTopic(t, 1),
		"TARGET": target.Seeds(), "OUT": target.NewTopic(t, 4, targetConfigs...),
	}
}

func kafkaAwaitCopy(t *testing.T, b harness.Broker, topic string, log []*kgo.Record) {
	harness.EventuallyNoError(t, func() error {
		_, err := fakehermes.Compare([][]*kgo.Record{log}, b.ReadAll(t, topic), "")
		return err
	})
}

func TestKafkaGroupLosesNothingWhenMembersJoinAndAreKilled(t *testing.T) {
	t.Parallel()
	b := harness.RealKafka(t)
	env := kafkaCopyEnv(t, b, b)
	var log []*kgo.Record
	feedUntilWorking := func(p *harness.Process) {
		p.WaitUntil("the member to get records", func() bool {
			log = append(log, hermesWrite(t, b, env["IN"], 1000+len(log), 1100+len(log))...)
			_, metrics := p.Get("/metrics")
			return strings.Contains(metrics, "input_latency_ns_count") && !strings.Contains(metrics, `input_received{label="",path="root.input"} 0`)
		})
	}
	env["CODEC"] = "zstd"
	first := harness.StartPipeline(t, kafkaCopyPipeline, env)
	feedUntilWorking(first)
	env["CODEC"] = "lz4"
	feedUntilWorking(harness.StartPipeline(t, kafkaCopyPipeline, env))
	first.Kill()
	kafkaAwaitCopy(t, b, env["OUT"], append(log, hermesWrite(t, b, env["IN"], 1000+len(log), 3000+len(log))...))
	assert.Zero(t, b.Count(t, env["DEAD"]))
}

func TestKafkaRecordThatABrokerRefusesFailsAlone(t *testing.T) {
	t.Parallel()
	b := harness.RealKafka(t)
	env := kafkaCopyEnv(t, b, b, "cleanup.policy=compact", "max.message.bytes=20000")
	env["CODEC"] = "none"
	records, good := []*kgo.Record{}, []string{}
	for i := range 100 {
		r := &kgo.Record{Key: fmt.Append(nil, i), Value: make([]byte, 500)}
		switch i {
		case 30:
			r.Key = nil // a compacted topic needs one
		case 60:
			r.Value = make([]byte, 30_000)
		default:
			good = append(good, string(r.Key))
		}
		records = append(records, r)
	}
	b.Produce(t, env["IN"], records...)
	harness.StartPipeline(t, kafkaCopyPipeline, env)
	dead := b.WaitForRecords(t, env["DEAD"], 2)
	assert.Regexp(t, "without a key.*offset 30", string(dead[0].Value))
	assert.Regexp(t, `key "60".*offset 60`, string(dead[1].Value))
	b.WaitForRecords(t, env["OUT"], len(good))
	var keys []string
	for _, r := range b.KcatReadAll(t, env["OUT"]) {
		keys = append(keys, string(r.Key))
	}
	assert.Equal(t, good, keys)
	assert.Equal(t, 2, b.Count(t, env["DEAD"]))
}

func TestKafkaLoginsAndOutageOnABrokerOfItsOwn(t *testing.T) {
	t.Parallel()
	ca := pki.NewCA("Kafka CA")
	own := harness.StartApacheKafka(t, harness.ApacheConfig{
		CA: ca, Users: map[string]string{"app": "right-password"},
		Listeners: []harness.Listener{{Name: "SECURE", Protocol: "SASL_SSL"}},
		Properties: map[string]string{
			"listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.secure.oauthbearer.sasl.jaas.config": "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule " +
				`required unsecuredLoginStringClaim_sub="broker";`,
		},
	})
	topic := own.NewTopic(t, 1)
	connection := func(sasl string) string {
		return fmt.Sprintf("seed_brokers: ['%s'], tls: {enabled: true, root_cas: %q}, sasl: [{%s}]", own.Addr("SECURE"), ca.CertPEM(), sasl)
	}
	write := func(sasl string) *harness.Process {
		return harness.StartPipeline(t, fmt.Sprintf("input: {generate: {count: 1, mapping: 'root = \"hello\"'}}\noutput: {redpanda: {topic: %s, %s}}", topic, connection(sasl)), nil)
	}
	read := func(sasl string) *harness.Process {
		return harness.StartPipeline(t, fmt.Sprintf("input: {redpanda: {topics: [%s], %s}}\noutput: {stdout: {}}", topic, connection(sasl)), nil)
	}

	encode := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
	token := encode(`{"alg":"none"}`) + "." + encode(fmt.Sprintf(`{"sub":"app","iat":%d,"exp":%d}`, time.Now().Unix()-60, time.Now().Unix()+3600)) + "."
	for _, sasl := range []string{
		"mechanism: PLAIN, username: app, password: right-password", "mechanism: SCRAM-SHA-256, username: app, password: right-password",
		"mechanism: SCRAM-SHA-512, username: app, password: right-password", "mechanism: OAUTHBEARER, token: " + token,
	} {
		require.Zero(t, write(sasl).Wait(), sasl)
	}
	assert.Equal(t, 4, own.Count(t, topic))
	reader := read("mechanism: OAUTHBEARER, token: " + token)
	reader.WaitForLog("hello")
	reader.Kill()

	const wrong = "mechanism: SCRAM-SHA-512, username: app, password: wrong-password"
	for _, p := range []*harness.Process{write(wrong), read(wrong)} {
		assert.NotZero(t, p.Wait())
		assert.Contains(t, p.Output(), "check the credentials under sasl")
		assert.NotContains(t, p.Output(), "wrong-password")
	}

	source := harness.RealKafka(t)
	env := kafkaCopyEnv(t, source, own.Broker)
	p := harness.StartPipeline(t, kafkaCopyPipeline, env)
	log := hermesWrite(t, source, env["IN"], 1000, 2000)
	kafkaAwaitCopy(t, own.Broker, env["OUT"], log)
	own.Stop(t)
	log = append(log, hermesWrite(t, source, env["IN"], 2000, 3000)...)
	p.WaitForLog("holding messages for Kafka: cannot reach the brokers")
	status, _ := p.Get("/ready")
	assert.Equal(t, 503, status)
	own.Restart(t)
	p.WaitReady()
	kafkaAwaitCopy(t, own.Broker, env["OUT"], log)
	assert.Zero(t, source.Count(t, env["DEAD"]))
}
