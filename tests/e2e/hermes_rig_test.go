package e2e

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	hermesTopic      = "events"
	hermesFullTopic  = fakehermes.Prefix + hermesTopic
	hermesPartitions = 4
	hermesLoopHeader = "snconnect_origin"
)

// hermesRig is a fake Hermes and a fake Kafka, with the ready-made pipelines between them.
type hermesRig struct {
	*fakehermes.Hermes
	t     *testing.T
	kafka harness.FakeBroker
	env   harness.Env
}

func newHermesRig(t *testing.T, opts fakehermes.Options) *hermesRig {
	t.Parallel()
	h, err := fakehermes.Start(opts)
	require.NoError(t, err)
	t.Cleanup(h.Close)
	r := &hermesRig{Hermes: h, t: t, kafka: harness.FakeKafka(t, kfake.ClusterID("local"))}
	r.env, err = h.Env(t.TempDir())
	require.NoError(t, err)
	maps.Copy(r.env, harness.Env{"KAFKA_BROKERS": r.kafka.Seeds(), "KAFKA_TOPICS": hermesTopic, "HERMES_TOPICS": hermesTopic})
	return r
}

func (r *hermesRig) start(file string, settings ...string) *harness.Process {
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--set", setting)
	}
	return harness.StartPipelineFile(r.t, harness.RepoPath(r.t, "config", file), r.env, flags...)
}

// fromHermes takes settings of the input.
func (r *hermesRig) fromHermes(settings ...string) *harness.Process {
	settings = append([]string{"status_interval=500ms", "commit_period=100ms", "session_timeout=6s"}, settings...)
	for i := range settings {
		settings[i] = "input.servicenow_hermes." + settings[i]
	}
	return r.start("hermes-to-kafka.yaml", settings...)
}

// toHermes takes settings of the output. Its fixed member name spares a restart the wait for the old session.
func (r *hermesRig) toHermes(settings ...string) *harness.Process {
	settings = append([]string{"status_interval=500ms"}, settings...)
	for i := range settings {
		settings[i] = "output.servicenow_hermes." + settings[i]
	}
	return r.start("kafka-to-hermes.yaml", append(settings, "input.kafka_franz.instance_id=only", "input.kafka_franz.fetch_max_wait=500ms")...)
}

func (r *hermesRig) side(n int) harness.Broker {
	return harness.Broker{Addrs: r.Cluster(n).ListenAddrs()}
}

func (r *hermesRig) createOnHermes(clusters ...int) {
	require.NoError(r.t, r.CreateTopic(hermesTopic, hermesPartitions, clusters...))
}

func (r *hermesRig) createOnKafka() {
	r.kafka.CreateTopic(r.t, hermesTopic, hermesPartitions, "max.message.bytes=4000000")
}

// write stores samples on a Hermes cluster, or on Kafka for 0.
func (r *hermesRig) write(cluster, from, to int) []*kgo.Record {
	addrs, topic, records := r.kafka.Addrs, hermesTopic, fakehermes.Samples(from, to, hermesPartitions)
	if cluster != 0 {
		addrs, topic = r.side(cluster).Addrs, hermesFullTopic
	}
	require.NoError(r.t, fakehermes.Write(r.t.Context(), addrs, topic, records))
	return records
}

// count is the number of records on a Hermes cluster, or on Kafka for 0.
func (r *hermesRig) count(cluster int) (total int) {
	c, topic := r.kafka.Cluster, hermesTopic
	if cluster != 0 {
		c, topic = r.Cluster(cluster), hermesFullTopic
	}
	for _, p := range c.PartitionInfos(topic) {
		total += int(p.HighWatermark)
	}
	return total
}

func (r *hermesRig) awaitOnKafka(p *harness.Process, logs ...[]*kgo.Record) (repeats int) {
	r.t.Helper()
	p.WaitUntil("the records to reach Kafka", func() bool { return r.count(0) >= len(slices.Concat(logs...)) })
	return r.await(logs, func() []*kgo.Record { return r.kafka.ReadAll(r.t, hermesTopic) })
}

func (r *hermesRig) awaitOnHermes(p *harness.Process, log []*kgo.Record) (repeats int) {
	r.t.Helper()
	p.WaitUntil("the records to reach Hermes", func() bool { return r.count(1)+r.count(2) >= len(log) })
	return r.await([][]*kgo.Record{log}, func() (copies []*kgo.Record) {
		for n := 1; n <= 2; n++ {
			if r.count(n) > 0 {
				copies = append(copies, r.side(n).ReadAll(r.t, hermesFullTopic)...)
			}
		}
		return copies
	})
}

func (r *hermesRig) await(logs [][]*kgo.Record, read func() []*kgo.Record) (repeats int) {
	r.t.Helper()
	harness.EventuallyNoError(r.t, func() (err error) {
		repeats, err = fakehermes.Compare(logs, read(), hermesLoopHeader)
		return err
	})
	return repeats
}

// hermesMetric sums the series of a metric that hold all the given labels, and gives -1 when there is none.
func hermesMetric(p *harness.Process, name string, labels ...string) float64 {
	_, page := p.Get("/metrics")
	sum := -1.0
	for _, series := range regexp.MustCompile(`(?m)^servicenow_hermes_`+name+`\{(.*)\} (\S+)$`).FindAllStringSubmatch(page, -1) {
		if !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(series[1], label) }) {
			value, _ := strconv.ParseFloat(series[2], 64)
			sum = max(sum, 0) + value
		}
	}
	return sum
}

func hermesAwaitState(p *harness.Process, cluster, state string) {
	p.WaitUntil("cluster "+cluster+" to be "+state, func() bool {
		return hermesMetric(p, "state", `cluster="`+cluster+`"`, `state="`+state+`"`) == 1
	})
}

func hermesAwaitNotReady(p *harness.Process, cause string) {
	p.WaitUntil("/ready to say "+cause, func() bool {
		status, body := p.Get("/ready")
		return status == 503 && strings.Contains(body, cause)
	})
}
