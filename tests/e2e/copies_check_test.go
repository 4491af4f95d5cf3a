package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestCheckPassesSoundReplicationsAndLeavesInactiveOnesAlone(t *testing.T) {
	r := newCopiesRig(t, copiesFrom)
	r.configure("  - {name: dr, active: false, seed_brokers: ['"+harness.FreeAddr(t)+"'], replications: ["+copiesTo+"}]}\n",
		copiesFrom, copiesTo, "{direction: to_servicenow, topic: absent, servicenow_topic: absent, active: false",
		"{direction: from_servicenow, servicenow_topic: events, topic: new")
	r.createOnHermes()
	r.kafka.CreateTopic(t, hermesTopic, hermesPartitions, "max.message.bytes=2000000")
	text := r.run(0, "check").Stdout
	for _, want := range []string{
		"✓ certificate hermes: valid until", "✓ brokers     prod (", "✓ source      " + copiesToName, "✓ destination " + copiesFromName,
		"✓ group       " + copiesFromName + ": snc.acme.copier is accepted", "create_topics will make it",
		"✓ inactive    absent [prod] -> absent [SN]", "✓ inactive    events [dr] -> events [SN]: its cluster", "0 warnings, 0 failed",
	} {
		assert.Contains(t, text, want)
	}
	assert.Equal(t, 12, strings.Count(text, "✓ hermes"))
	assert.Nil(t, r.kafka.Cluster.TopicInfo("new"))
	assert.Empty(t, r.Refusals())
}

func TestCheckNamesEachReplicationsProblem(t *testing.T) {
	from := func(source, destination, more string) string {
		return fmt.Sprintf("{direction: from_servicenow, servicenow_topic: %s, topic: %s%s", source, destination, more)
	}
	to := func(source, destination, more string) string {
		return fmt.Sprintf("{direction: to_servicenow, topic: %s, servicenow_topic: %s%s", source, destination, more)
	}
	r := newCopiesRig(t, copiesFrom,
		from("events", "narrow", ""), from("events", "keyed", ", preserve_partitions: false"),
		from("events", "few", ", create_topics: {partitions: 2}"), from("typo", "a", ""), from("near", "b", ""),
		from("events", "secret", ""), from("events", "uncreated", ", create_topics: {enabled: false}, allow_auto_topic_creation: false"),
		to("wide", "c", ""), to("events", "near", ""), to("narrow", "uneven", ""), to("keyed", "d", ", consumer_group: denied"),
		to("keyed", "e", ", max_message_bytes: 3MB, commit_period: soon"), from("events", "f", ", acks: leader"))
	r.createOnHermes()
	r.createOnKafka()
	require.NoError(t, r.CreateTopic("near", hermesPartitions, 1))
	require.NoError(t, r.CreateTopic("uneven", 3, 1))
	require.NoError(t, r.CreateTopic("uneven", 1, 2))
	for name, partitions := range map[string]int32{"narrow": 3, "keyed": 1, "wide": 40, "secret": 4} {
		r.kafka.CreateTopic(t, name, partitions)
	}
	r.kafka.Cluster.Fault(kfake.Fault{Topic: "secret", Err: kerr.TopicAuthorizationFailed, Count: -1},
		kfake.Fault{Group: "denied", Err: kerr.GroupAuthorizationFailed, Count: -1})
	r.commit(1)
	r.write(1, 0, 40)
	require.NoError(t, r.Cluster(1).DeleteRecords(hermesFullTopic, 0, 7))
	client := r.CA.Client(fakehermes.Instance, pki.ExpiresAt(time.Now().Add(72*time.Hour)))
	var err error
	r.env["HERMES_KEYSTORE"], _, err = r.CA.WriteStores(t.TempDir(), client, fakehermes.Password)
	require.NoError(t, err)

	lines := checkLines(t, 1, r.path, r.env)
	for _, want := range []string{
		`warning certificate hermes: .*in 3 days`,
		`failed partitions events \[SN\] -> narrow \[prod\]: narrow has 3 partition.*give it 4 partitions, or set preserve_partitions`,
		`warning size events \[SN\] -> narrow \[prod\]: .*2,000,000.*raise the topic's max.message.bytes`,
		`failed partitions events \[SN\] -> few \[prod\]: few will be created with 2`,
		`failed source typo \[SN\].*correct servicenow_topic`,
		`warning source near \[SN\].*is not on Hermes cluster 2`,
		`failed destination events \[SN\] -> secret \[prod\].*grant this client access to the topic`,
		`failed destination events \[SN\] -> uncreated \[prod\].*set create_topics.enabled`,
		`failed partitions wide \[prod\].*Hermes allows only 32`,
		`warning size events \[prod\] -> near \[SN\]: .*4,000,000.*lower the source's`,
		`warning destination events \[prod\] -> near \[SN\].*not on Hermes cluster 2`,
		`warning partitions narrow \[prod\] -> uneven \[SN\]: after a failover`,
		`failed group keyed \[prod\] -> d \[SN\].*grant this client access to the consumer group`,
		`failed settings keyed \[prod\] -> e \[SN\]: .*above 2MiB`,
		`failed settings keyed \[prod\] -> e \[SN\]: .*commit_period`,
		`failed settings events \[SN\] -> f \[prod\]: .*idempotent_write`,
		`failed group events \[SN\] -> events \[prod\]: 7 offset.*on_data_loss`,
	} {
		assert.Regexp(t, want, lines)
	}
	assert.Equal(t, 11, strings.Count(lines, "\nfailed "), lines)
}

func TestCheckAndVerifyTryEachClusterOnceForAllItsReplications(t *testing.T) {
	// The variable is for trying the commands at scale.
	total, _ := strconv.Atoi(os.Getenv("TEST_REPLICATIONS"))
	each := max(total/2, 20)
	var live, dead []string
	for i := range each {
		live = append(live, fmt.Sprintf("{direction: from_servicenow, servicenow_topic: events, topic: live%d", i))
		dead = append(dead, fmt.Sprintf("{direction: to_servicenow, topic: dead%d, servicenow_topic: dead%[1]d}", i))
	}
	r := newCopiesRig(t, copiesFrom)
	r.configure("  - {name: dr, seed_brokers: ['"+harness.FreeAddr(t)+"'], replications: ["+strings.Join(dead, ", ")+"]}\n", live...)
	r.createOnHermes()
	logins := r.kafka.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ApiVersions}, Observe: true, Count: -1})

	lines := checkLines(t, 1, r.path, r.env)
	assert.Equal(t, 1, strings.Count(lines, "failed brokers dr"))
	assert.Equal(t, each, strings.Count(lines, "ok source"))
	report := r.verify(3)
	assert.Len(t, report.Doubts, 1)
	assert.Len(t, report.Replications, 2*each)
	assert.Positive(t, logins.Hits())
	assert.Less(t, logins.Hits(), 20)
}

func TestCheckSaysWhatIsWrongWithAReplicationFileOrItsStores(t *testing.T) {
	r := newCopiesRig(t, copiesFrom+", activ: false")
	refusal := checkLines(t, 1, r.path, r.env)
	assert.Regexp(t, `^failed file .*line 14: .*activ`, refusal)
	assert.Equal(t, 1, strings.Count(refusal, r.path), refusal)
	r.configure("", copiesFrom, copiesTo)
	r.env["HERMES_PASSWORD"] = "not-the-password"
	lines := checkLines(t, 1, r.path, r.env)
	assert.Equal(t, 1, strings.Count(lines, "failed settings hermes"), lines)
	assert.NotContains(t, lines, "not-the-password")
}

func TestCheckFindsTooFewPartitionsInAPlainHermesPipeline(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	from, to := harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), harness.RepoPath(t, "config", "kafka-to-hermes.yaml")
	require.NoError(t, r.CreateTopic("logs", 12))
	r.kafka.CreateTopic(t, "logs", 1)
	r.env["HERMES_TOPICS"], r.env["HERMES_TOPIC_PATTERN"] = "", "log."
	lines := checkLines(t, 1, from, r.env)
	assert.Contains(t, lines, "failed partitions logs: logs has 1 partition(s) and snc.acme.logs has 12")
	assert.Contains(t, lines, "warning size logs")

	r.createOnKafka()
	require.NoError(t, r.CreateTopic(hermesTopic, 2))
	assert.Contains(t, checkLines(t, 1, to, r.env), "failed partitions snc.acme.events")
	r.env["PRESERVE_PARTITIONS"] = "false"
	checkLines(t, 0, to, r.env)
}
