package replicate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/internal/components/kafka"
	"github.com/snconnect/snconnect/internal/replicate"
	_ "github.com/snconnect/snconnect/output"
)

const sample = `hermes:
  instance: acme
  keystore: {path: keystore.p12, password_file: /run/secrets/hermes}
  truststore: {path: truststore.p12}
clusters:
  - name: prod
    seed_brokers: [kafka-1:9092]
    active: true
    replications:
      - {direction: to_servicenow, topic: alerts, servicenow_topic: sn_streamconnect.alerts}
      - {direction: from_servicenow, servicenow_topic: sn_streamconnect.incidents, topic: incidents, active: false}
`

const secondCluster = `  - name: dr
    seed_brokers: [kafka-2:9092]
    replications:
`

func entry(direction, topic, serviceNowTopic string, more ...string) string {
	fields := append([]string{"direction: " + direction + "_servicenow", "topic: " + topic, "servicenow_topic: " + serviceNowTopic}, more...)
	return "      - {" + strings.Join(fields, ", ") + "}\n"
}

func edited(from, to string) string { return strings.Replace(sample, from, to, 1) }

func parse(t *testing.T, text string) []*replicate.Replication {
	t.Helper()
	file, err := replicate.Parse("r.yaml", []byte(text))
	require.NoError(t, err)
	return file.Replications()
}

func TestReplicationsAreNamedByBothEnds(t *testing.T) {
	all := parse(t, sample+entry("to", "logs", "snc.acme.logs"))
	var got []string
	for _, r := range all {
		got = append(got, fmt.Sprint(r.Line, " ", r.Name(), " ", r.Active))
	}
	assert.Equal(t, []string{
		"10 alerts [prod] -> sn_streamconnect.alerts [SN] true",
		"11 sn_streamconnect.incidents [SN] -> incidents [prod] false",
		"12 logs [prod] -> logs [SN] true",
	}, got)
	assert.False(t, parse(t, edited("active: true", "active: 'false'"))[0].Active, "the cluster is off")
}

// Brokers store positions under these names. A change would copy every topic again from its start.
func TestDerivedGroupsNeverChange(t *testing.T) {
	text := sample + entry("to", "a.b", "c") + entry("to", "a", "b.c") + entry("from", strings.Repeat("l", 249), strings.Repeat("h", 191)) +
		strings.Replace(secondCluster, "dr", "Zu\u0308rich (DR)", 1) + entry("from", "incidents", "snc.acme.sn_streamconnect.incidents")
	var got strings.Builder
	for _, r := range append(parse(t, text), parse(t, edited("acme", "acmetest"))...) {
		fmt.Fprintf(&got, "%.70s: %s\n", r.Name(), strings.Join(r.Groups, " "))
	}
	want, err := os.ReadFile("testdata/groups-v1.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), got.String())
}

func TestFieldsReachTheEndThatHasThem(t *testing.T) {
	text := edited("  instance: acme\n", "  instance: acme\n  ports: 5000\n  cluster_1: {ports: 5100}\n  start_offset: latest\n") +
		entry("from", "a", "a", "cluster_1: {consumer_group: old-4100}", "consumer_group: old", "create_topics: {replication_factor: 3}",
			"partitioner: murmur2_hash", "processors: [{mapping: 'root = this'}]") +
		entry("from", "b", "b", "preserve_partitions: false")
	all := parse(t, text)
	to, from, tuned := all[0].Config(), all[1].Config(), all[2].Config()

	assert.Equal(t, "5000", to.Field("output", "servicenow_hermes", "ports").Text())
	assert.False(t, to.Field("input", "kafka_franz", "start_offset").Exists(), "that was said of Hermes")
	assert.Equal(t, "latest", from.Field("input", "servicenow_hermes", "start_offset").Text())
	assert.Equal(t, "manual", from.Field("output", "kafka_franz", "partitioner").Text())
	assert.False(t, all[3].Config().Field("output", "kafka_franz", "partitioner").Exists())

	assert.Equal(t, []string{"snc.acme.old-4100", "snc.acme.old"}, all[2].Groups)
	assert.Equal(t, "5100", tuned.Field("input", "servicenow_hermes", "cluster_1", "ports").Text())
	output := tuned.Field("output", "reject_errored", "kafka_franz")
	assert.Equal(t, "true", output.Field("create_topics", "enabled").Text())
	assert.Equal(t, "3", output.Field("create_topics", "replication_factor").Text())
	assert.False(t, output.Field("partition").Exists())

	for _, r := range parse(t, sample+entry("to", "a", "a", "keystore: {path: own.p12}")+entry("from", "b", "b", "truststore: {path: own.p12}"))[2:] {
		assert.Equal(t, 1, strings.Count(r.Config().YAML(), "own.p12"), "only the Hermes end has it")
	}
	own := parse(t, sample+entry("to", "a", "a", "keystore: {path: own.p12, password: own}"))[2].Config()
	assert.False(t, own.Field("output", "servicenow_hermes", "keystore", "password_file").Exists())
}

func TestOnlyReplicationsInACircleAreGuarded(t *testing.T) {
	text := sample + entry("from", "alerts", "sn_streamconnect.alerts", "active: false") + entry("to", "x", "x", "loop_guard: true") +
		entry("to", "a", "b") + entry("from", "a", "c") + secondCluster + entry("from", "alerts", "sn_streamconnect.alerts") +
		entry("from", "d", "b") + entry("to", "d", "c")
	var guarded []bool
	for _, r := range parse(t, text) {
		guarded = append(guarded, r.LoopGuard)
	}
	assert.Equal(t, []bool{true, false, true, true, true, true, false, true, true}, guarded)
}

func TestAFaultIsNamedWithItsLine(t *testing.T) {
	t.Setenv("CUT_PASSWORD", "ab #cd")
	sameBrokers := strings.Replace(secondCluster, "kafka-2", "Kafka-1", 1)
	for want, text := range map[string]string{
		"the file is empty":                      "# nothing\n",
		"this is a pipeline":                     "input: {stdin: {}}\n",
		"line 1: clusters is missing":            sample[:strings.Index(sample, "clusters")],
		"line 2: instance must be":               edited("acme", "10.0.0.1"),
		"line 3: field pth not recognised":       edited("{path: keystore", "{pth: keystore"),
		"r.yaml(3): YAML would change or reject": edited("{path: keystore.p12, password_file: /run/secrets/hermes}", "{password: 007}"),
		"from the variable CUT_PASSWORD":         edited("    active: true\n", "    sasl:\n      - mechanism: PLAIN\n        password: ${CUT_PASSWORD}\n"),
		"line 2: it needs environment variables that are not set: NO_SUCH_VARIABLE": edited("acme", "${NO_SUCH_VARIABLE}"),
		"line 11: this is not valid YAML (did not find expected ',' or '}')":        edited("active: false}", "active: false") + entry("to", "a", "a"),
		"line 12: this is not valid YAML (did not find expected key)":               sample + entry("to", "a", "a")[1:] + entry("to", "b", "b"),
		"line 13: a second YAML document":                                           sample + "---\n" + sample,
		"line 6: SN stands for Hermes":                                              edited("prod", "SN"),
		"line 6: a cluster's name has from":                                         edited("prod", "'a] -> b'"),
		"line 7: seed_brokers must be a list":                                       edited("[kafka-1:9092]", "kafka-1:9092"),
		"line 8: active must be true or false":                                      edited("active: true", "active:"),
		"line 8: a cluster has no field \"activ\"":                                  edited("active: true", "activ: true"),
		"did you mean active?":                                                      edited("active: false", "Active: false"),
		"line 9: field enable not recognised":                                       edited("active: true", "tls:\n      enable: true"),
		"line 10: there is no direction":                                            edited("to_servicenow", "up"),
		"line 10: servicenow_topic: topic":                                          edited("sn_streamconnect.alerts", "snc.other.alerts"),
		"line 10: topic: ":                                                          edited("topic: alerts", "topic: 'a,b'"),
		"line 10: topic is given twice":                                             edited("topic: alerts", "topic: a, topic: b"),
		"line 3: path is given twice":                                               edited("{path: keystore", "{path: old.p12, path: keystore"),
		"line 11: topic is missing":                                                 edited("topic: incidents, ", ""),
		"line 12: a replication is a map":                                           sample + "      - alerts\n",
		"line 12: value soon is not a valid option":                                 sample + entry("to", "a", "a", "start_offset: soon"),
		"line 12: consumer group":                                                   sample + entry("from", "a", "a", "consumer_group: snc.other.g"),
		"line 12: preserve_partitions contradicts":                                  sample + entry("from", "a", "a", "preserve_partitions: true", "partitioner: round_robin"),
		"to_servicenow has no field \"topics\"":                                     sample + entry("to", "a", "a", "topics: [b]"),
		"line 12: the cluster on line 6 is called":                                  sample + strings.Replace(secondCluster, "dr", "PROD", 1),
		"line 12: field listen not recognised":                                      sample + "http: {listen: x}\n",
		"line 17: expected":                                                         sample + "      - direction: to_servicenow\n        topic: a\n        servicenow_topic: a\n        processors:\n          - noop: {}\n          - mapping: 'root = ('\n",
		"is on line 10 already":                                                     sample + entry("to", "alerts", "snc.acme.sn_streamconnect.alerts", "active: false"),
		"line 15: b [dr] -> sn_streamconnect.alerts [SN] has the same destination as alerts [prod] -> sn_streamconnect.alerts [SN] on line 10": sample + secondCluster + entry("to", "b", "sn_streamconnect.alerts"),
		"line 16: y [SN] -> a [dr] has the same destination":                    sample + entry("from", "a", "x") + sameBrokers + entry("from", "a", "y"),
		"line 16: a [SN] -> a [dr] reads the same topic with the same consumer": sample + entry("from", "a", "a", "consumer_group: g") + secondCluster + entry("from", "a", "a", "cluster_2: {consumer_group: snc.acme.g}"),
		"line 12: other replications copy the records":                          sample + entry("from", "alerts", "sn_streamconnect.alerts", "loop_guard: false"),
		"more than 2000 replications":                                           sample + strings.Repeat(entry("to", "a", "a"), 1999),
	} {
		_, err := replicate.Parse("r.yaml", []byte(text))
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "\n", "one fault is named once")
		}
	}
}

func TestNoPartOfAPasswordIsQuoted(t *testing.T) {
	for _, password := range []string{"ab,hunter2", "*hunter2", "hunter2 #x", "{hunter2"} {
		t.Setenv("PASSWORD", password)
		for _, written := range []string{password, "${PASSWORD}"} {
			_, err := replicate.Parse("r.yaml", []byte(edited("password_file: /run/secrets/hermes", "password: "+written)))
			require.Error(t, err, password)
			assert.Regexp(t, `^r.yaml(\(3\)|: line 3): `, err.Error())
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	for _, typo := range []string{"password:hunter2", "password=hunter2", "password hunter2"} {
		_, err := replicate.Parse("r.yaml", []byte(edited("password_file: /run/secrets/hermes", typo)))
		assert.EqualError(t, err, "r.yaml: line 3: password needs a colon and a space before its value")
	}
	t.Setenv("PASSWORD", "hunter2")
	assert.Len(t, parse(t, "---\n"+edited("password_file: /run/secrets/hermes", "password: ${PASSWORD}")+"---\n"), 2)
}

func TestADestinationMayBeSharedWhenAllowedOrInactive(t *testing.T) {
	assert.Len(t, parse(t, "allow_shared_destinations: true\n"+sample+entry("to", "b", "sn_streamconnect.alerts")), 3)
	assert.Len(t, parse(t, sample+entry("from", "incidents", "other")), 3)
}

func TestLayoutDoesNotChangeAReplication(t *testing.T) {
	fingerprint := func(text string) string { return parse(t, text)[0].Config().Fingerprint() }
	want := fingerprint(sample)
	assert.Equal(t, want, fingerprint("\ufeff# A comment.\r\n"+strings.ReplaceAll(sample, "\n", "\r\n")))
	assert.Equal(t, want, fingerprint(edited("path: keystore.p12, password_file: /run/secrets/hermes", "password_file: '/run/secrets/hermes', path: keystore.p12")))
	assert.Equal(t, want, fingerprint(edited("to_servicenow", "To ServiceNow")+entry("to", "b", "b")))
	assert.NotEqual(t, want, fingerprint(edited("kafka-1", "kafka-3")))
}

func TestAReplicationKeepsNoOtherInMemory(t *testing.T) {
	all := parse(t, sample)
	kept, other := all[0], weak.Make(all[1])
	runtime.GC()
	assert.Nil(t, other.Value(), "each edit would leave a version of the whole file behind")
	runtime.KeepAlive(kept)
}

func TestABrokenFileStillSaysWhereItsProcessListens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.yaml")
	const http = "http:\n  # Ours.\n\n  address: 127.0.0.1:1\n"
	for _, text := range []string{sample + http, http + edited("acme", "${NO_SUCH_VARIABLE}"), edited("acme", "'acme") + http, http + sample[:len(sample)-9]} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		assert.True(t, replicate.IsFile(path), text)
		assert.Equal(t, "127.0.0.1:1", replicate.ListenerOf(path).Address, text)
	}
	assert.False(t, replicate.IsFile("../../config/hermes-to-kafka.yaml"))
}
