package e2e

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestHermesToKafkaSurvivesFailoverAndKill(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	near := r.write(1, 0, 20_000)
	p := r.fromHermes("instance_id=only")
	p.WaitUntil("the first records", func() bool { return r.count(0) > 0 })

	// Kafka stops taking one partition, so that the kill is sure to find records read and not yet written.
	held := r.kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Partitions: []int32{2}, Err: kerr.NotEnoughReplicas, Count: -1})
	near = append(near, r.write(1, 20_000, 60_000)...)
	far := r.write(2, 60_000, 100_000)
	p.WaitUntil("a write to be held", func() bool { return held.Hits() > 0 && r.count(0) > 30_000 })
	p.Kill()
	require.Less(t, r.count(0), 100_000)
	held.Remove()

	p = r.fromHermes("instance_id=only")
	t.Logf("%d records were repeated", r.awaitOnKafka(p, near, far))
	assert.Len(t, r.kafka.Cluster.PartitionInfos(hermesTopic), hermesPartitions)
	assert.Empty(t, r.Refusals())
	assert.Zero(t, p.Terminate())
}

func TestHermesClusterThatIsOutJoinsLater(t *testing.T) {
	for name, state := range map[string]fakehermes.State{"down": fakehermes.Down, "silent": fakehermes.Silent} {
		t.Run(name, func(t *testing.T) {
			r := newHermesRig(t, fakehermes.Options{})
			r.createOnHermes()
			first, second := r.write(1, 0, 100), r.write(2, 100, 200)
			r.SetState(1, state)
			p := r.fromHermes()
			r.awaitOnKafka(p, second)
			p.WaitReady()
			if state == fakehermes.Down {
				hermesAwaitState(p, "1", "failed")
				p.WaitUntil("the error's times", func() bool {
					return hermesMetric(p, "error_since_timestamp_seconds", `cluster="1"`) > 0 &&
						hermesMetric(p, "last_error_timestamp_seconds", `reason="UNREACHABLE"`) > 0
				})
			}
			r.SetState(1, fakehermes.Up)
			assert.Zero(t, r.awaitOnKafka(p, first, second))
			p.WaitUntil("the statistics", func() bool { return hermesMetric(p, "messages_total") == 200 && hermesMetric(p, "lag") == 0 })
			p.WaitUntil("the error to end", func() bool { return hermesMetric(p, "error_since_timestamp_seconds") == 0 })

			r.SetState(1, fakehermes.Down)
			r.SetState(2, fakehermes.Down)
			hermesAwaitNotReady(p, "cannot reach the brokers")
			r.SetState(2, fakehermes.Up)
			r.awaitOnKafka(p, first, second, r.write(2, 200, 300))
			assert.Zero(t, p.Terminate(), "a dead cluster must not hang the stop")
		})
	}
}

func TestHermesTopicOnOneSideOnlyIsReadAndTheOtherJoins(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes(2)
	r.write(2, 0, 100)
	p := r.fromHermes("start_offset=latest")
	hermesAwaitState(p, "1", "missing")
	p.WaitUntil("the position to be committed", func() bool {
		offsets, _ := r.side(2).Admin(t).FetchOffsets(t.Context(), fakehermes.Prefix+"snconnect")
		return len(offsets[hermesFullTopic]) == hermesPartitions
	})
	second := r.write(2, 100, 200)
	r.awaitOnKafka(p, second)

	r.createOnHermes(1)
	r.awaitOnKafka(p, r.write(1, 200, 300), second)
	assert.Equal(t, 200, r.count(0))
	p.WaitForLog("direction=from_hermes cluster=1 topic=" + hermesFullTopic + " state=running")
}

func TestHermesExpiredOffsetsAreReportedWithTheGap(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	p := r.fromHermes()
	r.awaitOnKafka(p, r.write(1, 0, 40))
	p.WaitUntil("the acknowledgements", func() bool { return hermesMetric(p, "messages_total") == 40 })
	require.Zero(t, p.Terminate())
	later := r.write(1, 40, 140)
	require.NoError(t, r.Cluster(1).DeleteRecords(hermesFullTopic, 3, 17))
	const gap = "partition 3 lost 7 records: offsets 10 to 16"

	p = r.fromHermes()
	assert.NotZero(t, p.Wait())
	assert.Contains(t, p.Output(), gap)
	assert.Contains(t, p.Output(), "set on_data_loss to continue")

	p = r.fromHermes("on_data_loss=continue")
	r.awaitOnKafka(p, slices.DeleteFunc(later, func(r *kgo.Record) bool { return r.Partition == 3 && r.Offset < 17 }))
	p.WaitForLog(gap)
	p.WaitUntil("the loss to be counted", func() bool { return hermesMetric(p, "lost_messages_total") == 7 })
	assert.Equal(t, 133, r.count(0))
}

func TestHermesPatternsSkipCopiesAndGroupsResumePerCluster(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{Kafka3: true})
	r.createOnHermes()
	require.NoError(t, r.CreateTopic("__bookkeeping", 1))
	for _, topic := range []string{fakehermes.CopyName(hermesTopic), fakehermes.Prefix + "__bookkeeping"} {
		r.side(1).Produce(t, topic, &kgo.Record{Value: []byte("internal")})
	}
	r.write(1, 0, 40)
	var old kadm.Offsets
	for partition := range int32(hermesPartitions) {
		old.AddOffset(hermesFullTopic, partition, 10, -1)
	}
	require.NoError(t, r.side(1).Admin(t).CommitAllOffsets(t.Context(), fakehermes.Prefix+"replicator-4100", old))

	r.env["HERMES_TOPICS"], r.env["HERMES_TOPIC_PATTERN"] = "", ".*"
	r.env["KAFKA_TOPIC_PREFIX"], r.env["TOPIC_MAP"] = "hermes.", "hermes.events: events"
	p := r.fromHermes("cluster_1.consumer_group=replicator-4100")
	r.awaitOnKafka(p, r.write(1, 40, 80), r.write(2, 80, 120))
	require.Zero(t, p.Terminate())
	topics, err := r.kafka.Admin(t).ListTopics(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []string{hermesTopic}, topics.Names())
	assert.Equal(t, 80, r.count(0))
	assert.Empty(t, r.Refusals())
}

func TestHermesProcessesInOneGroupShareThePartitions(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	a, b := r.fromHermes(), r.fromHermes()
	var written []*kgo.Record
	a.WaitUntil("both to carry records", func() bool {
		written = append(written, r.write(1, 1000+len(written), 1020+len(written))...)
		return hermesMetric(a, "messages_total") > 0 && hermesMetric(b, "messages_total") > 0
	})
	assert.Zero(t, r.awaitOnKafka(a, written))
}

func TestHermesReadingThatDoesNotMoveLooksUnhealthy(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	records := r.write(1, 0, 40)
	stuck := r.Cluster(1).Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: -1})
	p := r.fromHermes("stall_after=1s")
	hermesAwaitState(p, "1", "stalled")
	hermesAwaitNotReady(p, "is stalled")
	p.WaitForLog("state=stalled messages=0 bytes=0 lag=40 error_since=")
	stuck.Remove()
	r.awaitOnKafka(p, records)
	p.WaitReady()
}

func TestHermesGroupThatNeverAnswersLooksUnhealthy(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	r.Cluster(1).ControlKey(kmsg.JoinGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.Cluster(1).KeepControl()
		return nil, nil, true
	})
	p := r.fromHermes("stall_after=1s")
	hermesAwaitState(p, "1", "stalled")
	hermesAwaitNotReady(p, "joining consumer group")
}

func TestHermesGroupThatOneClusterRefusesShowsAsFailed(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	first, second := r.write(1, 0, 40), r.write(2, 40, 80)
	refusal := r.Cluster(1).Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.JoinGroup}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	p := r.fromHermes()
	r.awaitOnKafka(p, second)
	hermesAwaitState(p, "1", "failed")
	assert.Positive(t, hermesMetric(p, "last_error_timestamp_seconds", `reason="GROUP_AUTHORIZATION_FAILED"`))
	refusal.Remove()
	r.awaitOnKafka(p, first, second)
	hermesAwaitState(p, "1", "idle")
}

func TestHermesCertificateTroubleIsNamed(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	r.createOnKafka()
	use := func(id pki.Identity) {
		r.env["HERMES_KEYSTORE"] = harness.WriteFile(t, "keystore.p12", string(id.Keystore(fakehermes.Password)))
	}
	expiry := time.Now().Add(10 * 24 * time.Hour).Truncate(time.Second)
	use(r.CA.Client("soon", pki.ExpiresAt(expiry)))
	p := r.fromHermes()
	p.WaitUntil("the expiry gauge", func() bool { return hermesMetric(p, "certificate_expiry_timestamp_seconds") == float64(expiry.Unix()) })
	p.WaitForLog("expires")

	use(pki.NewCA("Another instance").Client("stranger"))
	for _, p := range []*harness.Process{r.fromHermes(), r.toHermes()} {
		assert.NotZero(t, p.Wait())
		assert.Contains(t, p.Output(), "refused the client certificate")
		assert.NotContains(t, p.Output(), fakehermes.Password)
	}
}

func TestHermesTrustDoesNotLeakIntoTheKafkaClient(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	impostor, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(r.CA.MutualTLS()))
	require.NoError(t, err)
	t.Cleanup(impostor.Close)
	r.env["KAFKA_BROKERS"], r.env["KAFKA_TLS"] = impostor.ListenAddrs()[0], "true"
	p := r.fromHermes()
	assert.NotZero(t, p.Wait())
	assert.Contains(t, p.Output(), "certificate signed by unknown authority")
}
