package e2e

import (
	"os"
	"path/filepath"
	"slices"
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
	"github.com/snconnect/snconnect/internal/verify/copies"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestVerifyNamesTheRecordsOfBothHermesClustersThatWereNotCopied(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.createOnKafka()
	first, second := r.write(1, 0, 100), r.write(2, 100, 200)
	r.commit(1, 2)
	r.put(0, slices.Concat(first[:8], first[9:], first[50:], second[:99])...)
	var joins []*kfake.FaultHandle
	for _, cluster := range []*kfake.Cluster{r.Cluster(1), r.Cluster(2), r.kafka.Cluster} {
		changing := []kmsg.Key{kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat, kmsg.OffsetCommit, kmsg.CreateTopics}
		joins = append(joins, cluster.Fault(kfake.Fault{Keys: changing, Observe: true, Count: -1}))
	}

	evidence := filepath.Join(t.TempDir(), "evidence.json")
	text := r.run(1, "verify", "--evidence", evidence).Stdout
	assert.Contains(t, text, copiesFromName+": 200 records, 198 copied, 2 missing\n")
	assert.Contains(t, text, "missing    Hermes cluster 1, snc.acme.events, partition 0, offset 2, "+
		first[8].Timestamp.UTC().Format("2006-01-02 15:04:05.000")+`, key "INC0000032"`)
	assert.Contains(t, text, "missing    Hermes cluster 2, snc.acme.events, partition 3, offset 24, ")
	written, err := os.ReadFile(evidence)
	require.NoError(t, err)
	assert.Contains(t, string(written), `"key": "INC0000032"`)

	r.put(0, first[8], second[99])
	assert.Equal(t, copies.Counts{Records: 200, Copied: 200}, r.verifyOne(0).Counts)
	for _, join := range joins {
		assert.Zero(t, join.Hits())
	}
	assert.Empty(t, r.Refusals())
}

func TestVerifyLooksOnBothHermesClustersAndNeverPassesWithoutOne(t *testing.T) {
	r := newCopiesRig(t, copiesTo)
	r.createOnKafka()
	r.createOnHermes(1)
	records := r.write(0, 0, 40)
	r.commit(0)
	r.put(1, records[:36]...)
	report := r.verifyOne(1)
	assert.Equal(t, []string{"missing prod 0/9", "missing prod 1/9", "missing prod 2/9", "missing prod 3/9"}, copiesAbsent(report))
	assert.Equal(t, []string{"snc.acme.events on Hermes cluster 2 does not exist"}, report.Notes)

	r.createOnHermes(2)
	r.put(2, records[36:]...)
	r.verifyOne(0)

	r.SetState(2, fakehermes.Down)
	assert.Equal(t, copies.Counts{Records: 40, Copied: 36, Unknown: 4}, r.verifyOne(3).Counts)
	r.put(1, records[36:]...)
	assert.Contains(t, r.run(3, "verify").Stdout, "Could not tell: cannot reach Hermes cluster 2")

	r.configure("", copiesFrom)
	report = r.verifyOne(3)
	assert.Equal(t, copies.Counts{Records: 40, Copied: 40}, report.Counts)
	assert.Equal(t, []string{"Hermes cluster 2"}, report.Unreached)
}

func TestNoCommandPassesClustersThatTheLoopGuardTakesForOne(t *testing.T) {
	r := newCopiesRig(t)
	r.createOnHermes()
	r.createOnKafka()
	records := r.write(0, 0, 4)
	for _, record := range records {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: "snconnect_origin", Value: []byte("local/events")})
	}
	r.put(1, records...)
	twin := harness.FakeKafka(t, kfake.ClusterID("local"), kfake.SeedTopics(hermesPartitions, hermesTopic))
	r.configure(`  - name: dr
    seed_brokers: ['`+twin.Addrs[0]+`']
    replications:
      - {direction: from_servicenow, servicenow_topic: events, topic: events}
      - {direction: to_servicenow, servicenow_topic: events, topic: events}
allow_shared_destinations: true
`, copiesFrom, copiesTo)
	const cause = "prod and dr both have the Kafka cluster id local"
	assert.Contains(t, r.run(3, "verify", "--wait", "0s").Stdout, cause)
	assert.Contains(t, r.run(1, "check").Stdout, cause)

	r.configure(`  - name: dr
    seed_brokers: ['`+twin.Addrs[0]+`']
    replications:
      - {direction: from_servicenow, servicenow_topic: events, topic: events}
      - {direction: to_servicenow, servicenow_topic: events, topic: events, active: false}
`, copiesFrom+", active: false", copiesTo)
	harness.StartReplications(t, r.path, r.env).WaitForLog(cause)
}

func TestVerifyTakesNoOtherRecordForACopy(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.createOnKafka()
	a, b := kgo.RecordHeader{Key: "a", Value: []byte{}}, kgo.RecordHeader{Key: "b", Value: []byte("1")}
	var want []string
	var sources, lookalikes []*kgo.Record
	for i, change := range []func(source, lookalike *kgo.Record){
		func(s, l *kgo.Record) { s.Key, l.Key = nil, []byte{} },
		func(s, l *kgo.Record) { s.Value, l.Value = nil, []byte{} },
		func(s, l *kgo.Record) { s.Key, l.Key, l.Value = []byte{0xff}, []byte{0xff, 'v'}, []byte{} },
		func(s, l *kgo.Record) { s.Headers, l.Headers = []kgo.RecordHeader{a, b}, []kgo.RecordHeader{b, a} },
		func(s, l *kgo.Record) { s.Headers, l.Headers = []kgo.RecordHeader{a}, []kgo.RecordHeader{{Key: "a"}} },
		func(_, l *kgo.Record) {
			l.Headers = []kgo.RecordHeader{{Key: hermesLoopHeader, Value: []byte("other/events")}}
		},
		func(s, l *kgo.Record) {
			s.Key, l.Key = []byte(strings.Repeat("k", 300)), []byte(strings.Repeat("k", 301))
		},
		func(_, l *kgo.Record) { l.Timestamp = l.Timestamp.Add(time.Millisecond) },
	} {
		source, lookalike := copiesRecord("k", "v", time.Duration(i)*time.Minute), copiesRecord("k", "v", time.Duration(i)*time.Minute)
		change(source, lookalike)
		sources, lookalikes = append(sources, source), append(lookalikes, lookalike)
		want = append(want, "missing Hermes cluster 1 0/"+string(rune('0'+i)))
	}
	twin := copiesRecord("twin", "v", time.Hour)
	r.put(1, append(sources, twin)...)
	r.put(2, twin)
	r.put(0, append(lookalikes, twin)...)
	r.commit(1, 2)

	report := r.verifyOne(1)
	require.Equal(t, append(want, "missing Hermes cluster 1 0/8"), copiesAbsent(report))
	assert.Nil(t, report.Absent[0].Key)
	assert.Equal(t, []byte{0xff}, report.Absent[2].BinaryKey)
	assert.True(t, report.Absent[6].KeyCut)
}

func TestVerifyKeepsToTheWindowWhateverTheOrderOfTimestamps(t *testing.T) {
	r := newCopiesRig(t, copiesTo)
	r.createOnHermes()
	r.createOnKafka()
	var records []*kgo.Record
	for _, hours := range []int{30, 2, 40, 1, 3, -1} {
		records = append(records, copiesRecord("k", "v", time.Duration(hours)*time.Hour))
		r.put(0, records[len(records)-1])
	}
	r.commit(0)
	r.put(1, records[3], records[2], records[1])

	assert.Equal(t, []string{"missing prod 0/4", "missing prod 0/5"}, copiesAbsent(r.verifyOne(1)))
	assert.Equal(t, 2, r.verifyOne(0, "--since", copiesAgo(2*time.Hour), "--until", copiesAgo(time.Hour)).Counts.Copied)
	assert.Equal(t, []string{"missing prod 0/0"}, copiesAbsent(r.verifyOne(1, "--until", copiesAgo(20*time.Hour))))
	all := r.verify(1, "--since", "beginning")
	assert.Equal(t, copies.Counts{Records: 6, Copied: 3, Missing: 3}, all.Replications[0].Counts)
	assert.Contains(t, all.Notes[0], "36 hours")
	assert.Contains(t, r.verify(3, "--since", copiesAgo(9*time.Hour), "--until", copiesAgo(8*time.Hour)).Doubts[0], "nothing was compared")
}

func TestVerifyTellsWhatIsLostFromWhatIsYetToBeCopied(t *testing.T) {
	r := newCopiesRig(t, copiesTo)
	r.createOnHermes()
	r.createOnKafka()
	early, late := copiesRecord("early", "v", time.Minute), copiesRecord("late", "v", time.Minute)
	r.put(0, early)
	r.commit(0)
	r.put(0, late)
	assert.Equal(t, []string{"missing prod 0/0", "not_copied prod 0/1"}, copiesAbsent(r.verifyOne(1)))

	r.put(1, early)
	member := r.kafka.Client(t, kgo.ConsumerGroup("copier"), kgo.ConsumeTopics(hermesTopic), kgo.DisableAutoCommit())
	require.Equal(t, 1, member.PollFetches(t.Context()).NumRecords())
	assert.Equal(t, []string{"pending prod 0/1"}, copiesAbsent(r.verifyOne(3)))

	asked := r.kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeGroups}, Observe: true, Count: -1})
	waiting := harness.Start(t, harness.Command{Args: []string{"verify", r.path, "--wait", "2m"}, Env: r.env})
	waiting.WaitUntil("verify to wait for the group", func() bool { return asked.Hits() > 0 })
	r.put(1, late)
	require.NoError(t, member.CommitUncommittedOffsets(t.Context()))
	assert.Equal(t, 0, waiting.Wait())

	r.put(0, copiesRecord("last", "v", time.Minute))
	r.kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Err: kerr.GroupAuthorizationFailed, Count: -1})
	assert.Contains(t, r.verifyOne(3).Doubts[0], "cannot tell how far the group copier has come")
}

func TestVerifyReadsOnlyWhatTransactionsCommitted(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.createOnKafka()
	transact := func(cluster int, key string, end kgo.TransactionEndTry) {
		broker, topic := r.place(cluster)
		client := broker.Client(t, kgo.TransactionalID(key), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), copiesRecord(key, "v", time.Minute)).FirstErr())
		require.NoError(t, client.EndTransaction(t.Context(), end))
	}
	transact(1, "kept", kgo.TryCommit)
	transact(1, "undone", kgo.TryAbort)
	transact(1, "lost", kgo.TryCommit)
	transact(0, "kept", kgo.TryCommit)
	transact(0, "lost", kgo.TryAbort)
	r.commit(1)
	assert.Equal(t, copies.Counts{Records: 2, Copied: 1, Missing: 1}, r.verifyOne(1).Counts)
}

func TestVerifyAllowsForCompactionOnlyWhereALaterRecordIsThere(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.kafka.CreateTopic(t, hermesTopic, 1, "cleanup.policy=compact", "delete.retention.ms=3600000")
	tombstone := func(key string, age time.Duration) *kgo.Record {
		return &kgo.Record{Key: []byte(key), Timestamp: copiesEpoch.Add(-age)}
	}
	records := []*kgo.Record{
		copiesRecord("replaced", "1", 5*time.Hour), copiesRecord("replaced", "2", 0),
		copiesRecord("stale", "1", 5*time.Hour), copiesRecord("stale", "2", 5*time.Hour),
		copiesRecord("erased", "1", 5*time.Hour), tombstone("erased", 4*time.Hour),
		copiesRecord("undeleted", "1", 5*time.Hour), tombstone("undeleted", 4*time.Hour),
	}
	r.put(1, records...)
	r.commit(1)
	r.put(0, records[1], records[2], records[6])
	report := r.verifyOne(1, "--until", copiesAgo(time.Hour))
	assert.Equal(t, copies.Counts{Records: 7, Copied: 2, Compacted: 1, Missing: 2, Expired: 2}, report.Counts)
	assert.Equal(t, []string{"missing Hermes cluster 1 0/3", "missing Hermes cluster 1 0/7"}, copiesAbsent(report)[:2])
}

func TestVerifyTakesNoUnreadHermesClusterForCompacted(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.kafka.CreateTopic(t, hermesTopic, 1, "cleanup.policy=compact")
	newer := copiesRecord("k", "after the failover", 0)
	r.put(1, copiesRecord("k", "before it", time.Hour))
	r.put(2, newer)
	r.put(0, newer)
	r.commit(2)
	assert.Equal(t, []string{"not_copied Hermes cluster 1 0/0"}, copiesAbsent(r.verifyOne(1)))
	r.commit(1)
	assert.Equal(t, copies.Counts{Records: 2, Copied: 1, Compacted: 1}, r.verifyOne(0).Counts)
}

func TestVerifyTellsRetentionFromLossAtBothEnds(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.createOnHermes()
	r.kafka.CreateTopic(t, hermesTopic, 1, "retention.ms=7200000")
	records := []*kgo.Record{copiesRecord("old", "v", 3*time.Hour), copiesRecord("young", "v", time.Hour), copiesRecord("new", "v", 0)}
	r.put(1, records...)
	r.commit(1)
	r.put(0, records...)
	require.NoError(t, r.kafka.Cluster.DeleteRecords(hermesTopic, 0, 2))
	assert.Equal(t, []string{"missing Hermes cluster 1 0/1", "expired Hermes cluster 1 0/0"}, copiesAbsent(r.verifyOne(1)))

	r.put(1, records...)
	require.NoError(t, r.Cluster(1).DeleteRecords(hermesFullTopic, 0, 5))
	assert.Contains(t, r.verifyOne(3).Doubts[0], "no longer has offsets 3 to 4 of partition 0")
}

func TestVerifyCountsCopiesThatHaveTheTimeOfWriting(t *testing.T) {
	r := newCopiesRig(t, copiesFrom+", processors: [{mutation: 'meta kafka_timestamp_ms = deleted()'}]")
	r.createOnHermes()
	r.createOnKafka()
	records := []*kgo.Record{copiesRecord("beat", "v", 5*time.Hour), copiesRecord("beat", "v", 4*time.Hour), copiesRecord("beat", "v", time.Hour)}
	r.put(1, records...)
	r.commit(1)
	window := []string{"--until", copiesAgo(2 * time.Hour)}
	r.put(0, copiesRecord("beat", "v", 0))
	assert.Equal(t, copies.Counts{Records: 2, Missing: 1, Unknown: 1}, r.verifyOne(1, window...).Counts)
	r.put(0, copiesRecord("beat", "v", 0), copiesRecord("beat", "v", 0))
	assert.Equal(t, copies.Counts{Records: 2, Copied: 2}, r.verifyOne(0, window...).Counts)
}

func TestVerifyRehearsesProcessorsOrSaysThatItCannot(t *testing.T) {
	r := newCopiesRig(t, copiesFrom+`, processors: [{log: {message: seen}}, {mapping: '
          root = if this.noise { deleted() } else { this.n.string() + " via " + @hermes_cluster }'}]`)
	r.createOnHermes()
	r.createOnKafka()
	r.put(2, copiesRecord("a", `{"noise":false,"n":1}`, 0), copiesRecord("b", `{"noise":true}`, 0), copiesRecord("c", `{"noise":false,"n":3}`, 0))
	r.commit(2)
	r.put(2, copiesRecord("d", "no JSON", 0))
	r.put(0, copiesRecord("a", "1 via 2", 0), copiesRecord("c", `{"noise":false,"n":3}`, 0))
	report := r.verifyOne(1)
	assert.Equal(t, copies.Counts{Records: 3, Copied: 1, Missing: 1, Uncopied: 1, Dropped: 1}, report.Counts)
	assert.Equal(t, []string{"missing Hermes cluster 2 0/2", "not_copied Hermes cluster 2 0/3"}, copiesAbsent(report))
	assert.Contains(t, report.Notes[0], "offset 3 of partition 0 of snc.acme.events on Hermes cluster 2 cannot be written")

	trace := filepath.Join(t.TempDir(), "trace")
	r.configure("", copiesFrom+`, processors: [{try: [{command: {name: touch, args_mapping: 'root = ["`+trace+`"]'}}]}]`,
		copiesTo+", key: '${! uuid_v4() }'")
	both := r.verify(3).Replications
	assert.Contains(t, both[0].Doubts[0], "it cannot be compared: its processor command")
	assert.Contains(t, both[1].Doubts[0], "it cannot be compared: it calls uuid_v4()")
	assert.NoFileExists(t, trace)
}

func TestVerifyComparesTheChosenReplications(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.configure("  - {name: dr, seed_brokers: ['"+harness.FreeAddr(t)+"'], replications: ["+copiesTo+"}]}\n",
		copiesFrom, "{direction: from_servicenow, servicenow_topic: events, topic: archive, active: false",
		"{direction: from_servicenow, servicenow_topic: evnets, topic: typo")
	r.createOnHermes()
	r.put(0, copiesRecord("k", "v", 0))
	r.put(1, copiesRecord("k", "v", 0))

	text := r.run(3, "verify", "--wait", "0s").Stdout
	for _, want := range []string{
		copiesFromName + ": 1 record, 1 copied\n", "events [SN] -> archive [prod]: inactive, so not compared",
		"the source snc.acme.evnets does not exist", "events [dr] -> events [SN]: not compared; dr could not be reached",
	} {
		assert.Contains(t, text, want)
	}
	assert.Equal(t, copiesFromName, r.verifyOne(0, "--cluster", "PROD", "--replication", "events").Name)
	assert.Equal(t, 1, r.verifyOne(1, "--replication", "archive").Counts.Uncopied)
	assert.Nil(t, r.kafka.Cluster.TopicInfo("archive"))

	for want, flags := range map[string][]string{
		"fits none of the 4":         {"--replication", "nothing"},
		"which has prod, dr":         {"--cluster", "test"},
		"--repair is for a pipeline": {"--repair"},
	} {
		assert.Contains(t, r.run(2, append([]string{"verify"}, flags...)...).Output, want)
	}
}

func TestVerifyPassesWhatReplicateCopiesBothWaysAcrossAFailover(t *testing.T) {
	r := newCopiesRig(t, copiesFrom, copiesTo,
		"{direction: from_servicenow, servicenow_topic: events, topic: marked, processors: [{mutation: 'meta trace = @kafka_offset'}]")
	r.createOnHermes()
	r.createOnKafka()
	r.write(0, 0, 50)
	r.write(2, 50, 100)
	process := harness.StartReplications(t, r.path, r.env)
	process.WaitUntil("the first records to reach Hermes", func() bool { return r.count(1) >= 50 })
	r.FailOver()
	r.write(0, 100, 150)
	process.WaitUntil("all records to be copied", func() bool { return r.count(0) >= 150 && r.count(2) >= 100 })

	report := r.verify(0, "--wait", "2m")
	require.Len(t, report.Replications, 3)
	from, to, marked := report.Replications[0].Counts, report.Replications[1].Counts, report.Replications[2].Counts
	assert.Equal(t, []int{50, 100}, []int{from.Copied, to.Copied})
	// A failover may repeat what was in flight.
	assert.GreaterOrEqual(t, from.Looped, 100)
	assert.GreaterOrEqual(t, to.Looped, 50)
	assert.GreaterOrEqual(t, marked.Copied, 150)
}
