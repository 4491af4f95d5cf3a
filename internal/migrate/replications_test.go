package migrate

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"

	_ "github.com/snconnect/snconnect/input"
	"github.com/snconnect/snconnect/internal/capture"
	_ "github.com/snconnect/snconnect/internal/components/kafka"
	"github.com/snconnect/snconnect/internal/replicate"
	_ "github.com/snconnect/snconnect/output"
)

const (
	groupKey   = "src.consumer.group.id"
	incidents  = "sn_streamconnect.incidents"
	firstRoute = "clusters.0.replications.0."
)

func changed(t *testing.T, name string, layers ...config) config {
	changes := config{}
	for _, layer := range layers {
		maps.Copy(changes, layer)
	}
	return sample(t, name, changes)
}

// near and far read one topic from Hermes' two clusters. outbound writes to Hermes. All have the same local cluster.
func near(t *testing.T, changes ...config) config {
	usual := config{"topic.whitelist": "snc.acme." + incidents, "topic.rename.format": "incidents"}
	return changed(t, "replicator-from-hermes.json", append([]config{usual}, changes...)...)
}

func far(t *testing.T, changes ...config) config {
	usual := config{"src.kafka.bootstrap.servers": "acme.service-now.com:4200", groupKey: "snc.acme.far"}
	return near(t, append([]config{usual}, changes...)...)
}

func outbound(t *testing.T, changes ...config) config {
	return changed(t, "replicator-to-hermes.json", changes...)
}

func sources(t *testing.T, configs ...config) (all []Source) {
	for i, c := range configs {
		all = append(all, Source{fmt.Sprintf("%c.json", 'a'+i), c.json(t)})
	}
	return all
}

var requiredVariable = regexp.MustCompile(`\$\{(\w+)\}`)

// joined migrates the configs, and describes each replication as the real loader reads it.
func joined(t *testing.T, opts Options, configs ...config) (done Result, replications []string) {
	t.Helper()
	done, err := Replications(sources(t, configs...), opts)
	require.NoError(t, err)
	assert.NotContains(t, strings.ToUpper(done.Pipeline+done.Summary), secretMark)
	for _, match := range requiredVariable.FindAllStringSubmatch(done.Pipeline, -1) {
		assert.Contains(t, done.Pipeline, "#   "+match[1]+" ", "each variable is listed")
		t.Setenv(match[1], "value")
	}
	file, err := replicate.Parse("replications.yaml", []byte(done.Pipeline))
	require.NoError(t, err, done.Pipeline)
	derived := regexp.MustCompile(`\S*snconnect\.\S+`)
	for _, r := range file.Replications() {
		line := r.Name() + " " + derived.ReplaceAllString(strings.Join(r.Groups, " "), "new")
		if !r.Active {
			line = "inactive " + line
		}
		replications = append(replications, line)
	}
	done.Summary = strings.Join(strings.Fields(done.Summary), " ")
	return done, replications
}

func TestConnectorsBecomeReplicationsThatKeepTheirGroups(t *testing.T) {
	const (
		in      = incidents + " [SN] -> incidents [kafka] "
		out     = "alerts [kafka] -> monitoring.alerts [SN] to-hermes"
		main    = "snc.acme.replicator-main-4100"
		guessed = "snc.acme.replicator-main-4200"
	)
	elsewhere := config{"dest.kafka.bootstrap.servers": "dr.example.com:9092"}
	otherKey := config{"dest.kafka.sasl.jaas.config": `PlainLoginModule required username="SECRET-2" password="SECRET-3";`}
	unusual := func(ports string) config {
		return config{"src.kafka.bootstrap.servers": "acme.service-now.com:" + ports}
	}
	for name, c := range map[string]struct {
		configs []config
		want    []string
		note    string // a TO DO if it begins with one
	}{
		"both ways":            {[]config{far(t), outbound(t), near(t)}, []string{in + main + " snc.acme.far", out}, ""},
		"one group on both":    {[]config{near(t), far(t, config{groupKey: main})}, []string{in + main + " " + main}, ""},
		"only one of the pair": {[]config{near(t)}, []string{in + main + " " + guessed}, "CHECK a.json: No config copies the same topics"},
		"unusual ports":        {[]config{near(t, unusual("9100")), far(t, unusual("9200"))}, []string{in + main + " snc.acme.far"}, ""},
		"a login for each":     {[]config{near(t), far(t, otherKey)}, []string{in + main + " snc.acme.far"}, "CHECK b.json: It became one"},
		"one config twice":     {[]config{outbound(t), outbound(t)}, []string{out}, ""},
		"no group or name":     {[]config{outbound(t, config{groupKey: unset})}, []string{"alerts [kafka] -> monitoring.alerts [SN] new"}, ""},
		"a list with a ban": {
			[]config{outbound(t, config{"topic.whitelist": "a, b,c", "topic.blacklist": "b", "topic.rename.format": "snc.acme.app.${topic}"})},
			[]string{"a [kafka] -> app.a [SN] to-hermes", "c [kafka] -> app.c [SN] to-hermes"}, "",
		},
		"the full name behind a prefix": {
			[]config{near(t, config{"topic.rename.format": "h.${topic}"})},
			[]string{incidents + " [SN] -> h.snc.acme." + incidents + " [kafka] " + main + " " + guessed}, "",
		},
		"many into one": {
			[]config{outbound(t, config{"topic.whitelist": "alerts,more"})},
			[]string{out, "more [kafka] -> monitoring.alerts [SN] to-hermes"}, "so allow_shared_destinations is set",
		},
		"two local clusters": {
			[]config{near(t), near(t, elsewhere, config{groupKey: "snc.acme.dr"})},
			[]string{in + main + " " + guessed, incidents + " [SN] -> incidents [dr] snc.acme.dr snc.acme.dr"}, "",
		},
		"two local clusters in one group": {
			[]config{near(t), near(t, elsewhere)}, []string{in + main + " " + guessed, incidents + " [SN] -> incidents [dr] new new"},
			"TO DO b.json: It reads a topic in the same consumer group as a.json",
		},
		"a pair with two destinations": {
			[]config{near(t), far(t, config{groupKey: guessed, "topic.rename.format": "far"})},
			[]string{in + main + " new", incidents + " [SN] -> far [kafka] new " + guessed}, "TO DO a.json: It and b.json copy one topic",
		},
		"a pair that names its cluster by different brokers": {
			[]config{near(t), far(t, elsewhere)},
			[]string{in + main + " " + guessed, incidents + " [SN] -> incidents [dr] snc.acme.far snc.acme.far"},
			"TO DO a.json: It and b.json copy one topic",
		},
		"one route in two groups": {
			[]config{outbound(t), outbound(t, config{groupKey: "other"})}, []string{out}, "TO DO b.json: It copies a topic just as a.json does",
		},
		"a transform": {[]config{outbound(t, config{"transforms": "mask"})}, []string{out}, "TO DO a.json: transforms: transforms are not"},
		"a bad name":  {[]config{outbound(t, config{"topic.whitelist": "two words,alerts"})}, []string{out}, "TO DO a.json: topic.whitelist: a name"},
		"a bad rename": {
			[]config{outbound(t), outbound(t, config{"topic.rename.format": "snc.acme.${name}"})}, []string{out}, "TO DO b.json: topic.rename.format",
		},
		"another instance's group": {
			[]config{near(t, config{groupKey: "snc.ACME.x"})}, []string{in + "new new"}, "TO DO a.json: " + groupKey,
		},
	} {
		t.Run(name, func(t *testing.T) {
			done, got := joined(t, testOptions, c.configs...)
			assert.Equal(t, c.want, got)
			assert.Contains(t, done.Summary, c.note)
			assert.Equal(t, strings.HasPrefix(c.note, "TO DO"), done.Flagged, done.Summary)
		})
	}
}

func TestAToDoNamesOnlyConfigsThatCanBeTheOtherHalf(t *testing.T) {
	to := func(broker, topic string) config {
		return config{"dest.kafka.bootstrap.servers": broker + ":9092", "topic.rename.format": topic, groupKey: "snc.acme." + broker}
	}
	for want, configs := range map[string][]config{
		"TO DO c.json: It and d.json copy one topic": {
			near(t, to("p1", "prod")), far(t, to("p2", "prod")), near(t, to("d1", "dr")), far(t, to("d2", "dr")),
		},
		"TO DO a.json: It and b.json or c.json copy one topic": {near(t, to("p1", "x")), far(t, to("p2", "x")), far(t, to("d2", "x"))},
		"the likeliest group there went to a.json":             {near(t, to("x-4100", "x")), near(t, to("x-4200", "x"))},
	} {
		done, _ := joined(t, testOptions, configs...)
		assert.Contains(t, strings.Join(strings.Fields(done.Summary), " "), want)
	}
}

func TestAPatternIsFlaggedAndLeavesAnInactiveExampleWithItsGroups(t *testing.T) {
	pattern := config{"topic.whitelist": unset, "topic.regex": `snc\.acme\..*`}
	done, got := joined(t, testOptions, near(t, pattern), far(t, pattern))
	require.Len(t, got, 1)
	assert.Regexp(t, `^inactive example-\w+ \[SN\] .* snc.acme.replicator-main-4100 snc.acme.far$`, got[0])
	assert.Contains(t, done.Summary, "TO DO a.json, b.json: topic.regex: a replication names one topic")
}

func TestEachConnectionHasItsOwnVariablesAndEachReplicationItsSettings(t *testing.T) {
	opts := testOptions
	opts.Start = &capture.Start{At: time.UnixMilli(1_800_000_000_000)}
	done, _ := joined(t, opts, near(t), far(t), outbound(t, config{"src.kafka.bootstrap.servers": "SASL_SSL://dr:9092"}))
	for path, want := range (config{
		"hermes.instance": "acme", "hermes.host": unset, "hermes.cluster_2.ports": "4200", "hermes.ports": "4000,4001,4002,4003",
		"clusters.0.sasl.0.password": "${KAFKA_PASSWORD}", "clusters.1.sasl.0.password": "${KAFKA_2_PASSWORD}", "clusters.1.name": "dr",
		"hermes.keystore": unset, firstRoute + "keystore.key_pem": "${HERMES_KEY_PEM}", firstRoute + "preserve_partitions": unset,
		"clusters.1.replications.0.keystore.path":         "/etc/hermes/client.pem",
		"clusters.1.replications.0.preserve_partitions":   "false",
		"clusters.1.replications.0.create_topics.enabled": "false",
	}) {
		assert.Equal(t, want, done.at(t, path), path)
	}
	assert.Contains(t, done.at(t, firstRoute+"processors.0.mapping"), "< 1800000000000")

	done, _ = joined(t, testOptions, near(t, config{"topic.whitelist": "snc.acme.a,snc.acme.b"}), outbound(t))
	assert.Equal(t, unset, done.at(t, "clusters.1"))
	assert.Equal(t, "${HERMES_KEY_PEM}", done.at(t, "clusters.0.replications.1.keystore.key_pem"))

	done, _ = joined(t, testOptions, near(t), far(t))
	assert.Equal(t, "${HERMES_KEY_PEM}", done.at(t, "hermes.keystore.key_pem"))
}

func TestConfigsThatCannotShareAFileAreRefusedByName(t *testing.T) {
	var many []string
	for i := range replicate.MaxReplications {
		many = append(many, fmt.Sprint("t", i))
	}
	for says, second := range map[string]config{
		"b.json: it is a config of Confluent Cloud's ServiceNow sink":   sample(t, "cloud-sink.json", nil),
		"b.json: it names another instance or Hermes host than a.json":  outbound(t, config{"topic.rename.format": "snc.other.x"}),
		"b.json: this config of Confluent Replicator lacks topic.white": outbound(t, config{"topic.whitelist": unset}),
		"b.json: with it there are more replications":                   outbound(t, config{"topic.whitelist": strings.Join(many, ",")}),
	} {
		_, err := Replications(sources(t, near(t), second), testOptions)
		assert.ErrorContains(t, err, says)
	}
}

func TestNoValueLeaksASecretIntoAReplicationFileOrAddsAVariable(t *testing.T) {
	for _, base := range []config{near(t), outbound(t)} {
		for key, value := range base {
			base[key] = "a'\"${HOME}\nlogger: {}\n#"
			if strings.HasSuffix(key, "bootstrap.servers") {
				base[key] = "secret-1:SECRET-2@host:9092"
			}
			if done, err := Replications(sources(t, base), testOptions); err == nil {
				assert.NotContains(t, strings.ToUpper(done.Pipeline), secretMark, key)
				assert.NotContains(t, done.Pipeline, "${HOME", key)
				assert.Equal(t, unset, done.at(t, "logger"), key)
			}
			base[key] = value
		}
	}
}
