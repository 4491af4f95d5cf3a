//go:build integration

package integration

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/wait"
	"github.com/snconnect/snconnect/tests/harness"
)

// The topics of prod begin with ${RUN}, since other tests share that broker.
const sixReplications = `hermes:
  instance: acme
  host: 127.0.0.1
  ports: ${HERMES_PORTS}
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
clusters:
  - name: prod
    seed_brokers: ['${KAFKA_BROKERS}']
    replications:
      - {direction: to_servicenow, topic: '${RUN}-alerts', servicenow_topic: alerts, active: %t}
      - {direction: to_servicenow, topic: '${RUN}-logs', servicenow_topic: logs}
      - {direction: from_servicenow, servicenow_topic: incidents, topic: '${RUN}-incidents'}
      - {direction: from_servicenow, servicenow_topic: changes, topic: '${RUN}-changes'}
  - name: dr
    seed_brokers: ['${DR_BROKERS}']
    tls: {enabled: true, root_cas_file: '${DR_CA}', client_certs: [{cert_file: '${DR_CERT}', key_file: '${DR_KEY}'}]}
    replications:
      - {direction: to_servicenow, topic: alerts, servicenow_topic: dr-alerts}
      - {direction: from_servicenow, servicenow_topic: incidents, topic: incidents}
`

// With REPLICATE_OUTAGE, such as 30s, each disturbance lasts that long and the test also judges the delays that it measures.
func TestSixReplicationsOnRealBrokersFailAndRecoverApart(t *testing.T) {
	t.Parallel()
	outage, err := time.ParseDuration(cmp.Or(os.Getenv("REPLICATE_OUTAGE"), "0s"))
	require.NoError(t, err)
	h, prod, dr, env := startSites(t)
	run, near, far := env["RUN"], h.clusters[0].Broker, h.clusters[1].Broker
	onHermes := func(topic string) string { return fakehermes.Prefix + topic }

	incidents := []*feed{startFeed(t, near, onHermes("incidents"), 0), startFeed(t, far, onHermes("incidents"), 1)}
	changes := []*feed{startFeed(t, near, onHermes("changes"), 0), startFeed(t, far, onHermes("changes"), 1)}
	switched := newCopy(t, run+"-alerts [prod] -> alerts [SN]", near, onHermes("alerts"), startFeed(t, prod, run+"-alerts", 0))
	broken := newCopy(t, run+"-logs [prod] -> logs [SN]", near, onHermes("logs"), startFeed(t, prod, run+"-logs", 0))
	fromDR := newCopy(t, "alerts [dr] -> dr-alerts [SN]", near, onHermes("dr-alerts"), startFeed(t, dr.Broker, "alerts", 0))
	toDR := newCopy(t, "incidents [SN] -> incidents [dr]", dr.Broker, "incidents", incidents...)
	all := []*topicCopy{
		switched, broken, fromDR, toDR,
		newCopy(t, "incidents [SN] -> "+run+"-incidents [prod]", prod, run+"-incidents", incidents...),
		newCopy(t, "changes [SN] -> "+run+"-changes [prod]", prod, run+"-changes", changes...),
	}
	path := harness.WriteFile(t, "replications.yaml", fmt.Sprintf(sixReplications, true))
	save := func(active bool) {
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, sixReplications, active), 0o600))
	}
	p := harness.StartReplications(t, path, env)
	awaitHealth := func() {
		p.WaitReady()
		for _, c := range all {
			c.awaitMore(p)
			p.WaitUntil(c.name+" to show no error", func() bool { return replicationShown(p, c.name).Error == "" })
		}
	}
	awaitHealth()

	// disturb waits for the cause to show, and then for every other replication to copy more.
	disturb := func(what string, begin, end func(), shows func(status.Replication) bool, affected ...*topicCopy) {
		others := slices.DeleteFunc(slices.Clone(all), func(c *topicCopy) bool { return slices.Contains(affected, c) })
		longestPause := watchPauses(t, others)
		begin()
		began := time.Now()
		for _, c := range affected {
			p.WaitUntil(c.name+" to show "+what, func() bool { return shows(replicationShown(p, c.name)) })
			t.Logf("%s: %s showed it within %.1f s: %s", what, c.name, time.Since(began).Seconds(), replicationShown(p, c.name).Error)
		}
		shownAfter := time.Since(began)
		for _, c := range others {
			c.awaitMore(p)
		}
		time.Sleep(outage - time.Since(began))
		end()
		awaitHealth()
		pause := longestPause()
		t.Logf("%s: the longest that another replication went without a record was %.1f s", what, pause.Seconds())
		if outage > 0 {
			assert.Less(t, shownAfter, 10*time.Second, what)
			assert.Less(t, pause, 2*time.Second, what)
		}
	}
	disturb("deactivation", func() { save(false) }, func() { save(true) },
		func(r status.Replication) bool { return r.State == status.StateInactive }, switched)
	disturb("a destination that refuses every record", func() { broken.limitBatches(t, "1") }, func() { broken.limitBatches(t, "2000000") },
		func(r status.Replication) bool {
			return strings.Contains(r.Error, "max.message.bytes") || strings.Contains(r.Error, "2 MB")
		}, broken)
	disturb("a stopped cluster", func() { dr.Stop(t) }, func() { dr.Restart(t) },
		func(r status.Replication) bool { return r.Error != "" && !r.ErrorSince.IsZero() }, fromDR, toDR)

	for _, c := range all {
		repeats := c.awaitEveryRecord(t)
		t.Logf("%s: %d records, %d of them twice", c.name, c.count(), repeats)
		if c != fromDR && c != toDR {
			assert.Zero(t, repeats, c.name)
		}
	}
	since := time.Now().Add(-3 * time.Hour).Format(time.RFC3339) // Samples are stamped in the past.
	t.Log(harness.MustRun(t, harness.Command{Args: []string{"verify", path, "--since", since}, Env: env}))
	assert.Zero(t, p.Terminate())
}

// startSites starts Hermes, and a local cluster that demands a certificate of another authority.
func startSites(t *testing.T) (h *hermesPair, prod harness.Broker, dr *harness.Apache, env harness.Env) {
	ca := pki.NewCA("Local CA")
	var starting sync.WaitGroup
	starting.Go(func() {
		dr = harness.StartApacheKafka(t, harness.ApacheConfig{CA: ca, Listeners: []harness.Listener{{Name: "SECURE", Protocol: "SSL"}}})
	})
	h, prod = startHermesPair(t), harness.RealKafka(t)
	starting.Wait()
	require.NotNil(t, dr, "a broker did not start")
	keystore, truststore, err := h.ca.WriteStores(t.TempDir(), h.ca.Client("acme"), hermesPassword)
	require.NoError(t, err)
	env = h.env(prod, keystore, truststore)
	env["RUN"], env["DR_BROKERS"] = harness.UniqueName(t), dr.Addr("SECURE")
	client := ca.Client("snconnect")
	for name, pem := range map[string][]byte{"DR_CA": ca.CertPEM(), "DR_CERT": client.CertPEM(), "DR_KEY": client.KeyPEM()} {
		env[name] = harness.WriteFile(t, name, string(pem))
	}
	return h, prod, dr, env
}

func replicationShown(p *harness.Process, name string) status.Replication {
	var report status.Report
	_, body := p.Get("/servicenow/status")
	_ = json.Unmarshal([]byte(body), &report) // It is empty until the process listens.
	for _, r := range report.Replications {
		if r.Name == name {
			return r
		}
	}
	return status.Replication{}
}

// feed writes samples to a new topic ten times a second, and waits out an outage.
type feed struct {
	// stop returns all that it has written.
	stop func() []*kgo.Record
}

// startFeed takes a series, which keeps apart the samples of feeds that end in one topic.
func startFeed(t *testing.T, b harness.Broker, topic string, series int) *feed {
	b.CreateTopic(t, topic, hermesPartitions)
	client := b.Client(t, kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(200*time.Millisecond))
	ctx, cancel := context.WithCancel(t.Context())
	var written []*kgo.Record
	var writing sync.WaitGroup
	writing.Go(func() {
		for next := fakehermes.LargeRecord + 1 + series*500_000; wait.Sleep(ctx, 100*time.Millisecond) == nil; next += hermesPartitions {
			records := fakehermes.Samples(next, next+hermesPartitions, hermesPartitions)
			if client.ProduceSync(t.Context(), records...).FirstErr() == nil {
				written = append(written, records...)
			}
		}
	})
	return &feed{stop: func() []*kgo.Record {
		cancel()
		writing.Wait()
		return written
	}}
}

// topicCopy watches a replication's destination at the broker.
type topicCopy struct {
	name, topic string
	broker      harness.Broker
	admin       *kadm.Client
	sources     []*feed
}

func newCopy(t *testing.T, name string, b harness.Broker, topic string, sources ...*feed) *topicCopy {
	return &topicCopy{name: name, topic: topic, broker: b, admin: b.Admin(t), sources: sources}
}

// count is 0 while the broker does not answer.
func (c *topicCopy) count() (records int64) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	ends, _ := c.admin.ListEndOffsets(ctx, c.topic)
	ends.Each(func(end kadm.ListedOffset) { records += max(end.Offset, 0) })
	return records
}

func (c *topicCopy) awaitMore(p *harness.Process) {
	var first int64
	p.WaitUntil("more records of "+c.name, func() bool {
		now := c.count()
		first = cmp.Or(first, now)
		return now > first
	})
}

func (c *topicCopy) limitBatches(t *testing.T, bytes string) {
	answers, err := c.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, c.topic)
	require.NoError(t, err)
	require.NoError(t, answers[0].Err)
}

func (c *topicCopy) awaitEveryRecord(t *testing.T) (repeats int) {
	var logs [][]*kgo.Record
	for _, source := range c.sources {
		logs = append(logs, source.stop())
	}
	harness.EventuallyNoError(t, func() (err error) {
		repeats, err = fakehermes.Compare(logs, c.broker.ReadAll(t, c.topic), "")
		return err
	})
	return repeats
}

// watchPauses measures, until its result is called, the longest that any of the destinations goes without a new record.
func watchPauses(t *testing.T, copies []*topicCopy) (longest func() time.Duration) {
	ctx, cancel := context.WithCancel(t.Context())
	pauses := make([]time.Duration, len(copies))
	var watching sync.WaitGroup
	for i, c := range copies {
		watching.Go(func() {
			for before, movedAt := c.count(), time.Now(); wait.Sleep(ctx, 200*time.Millisecond) == nil; {
				now := c.count()
				if pauses[i] = max(pauses[i], time.Since(movedAt)); now > before {
					before, movedAt = now, time.Now()
				}
			}
		})
	}
	return func() time.Duration {
		cancel()
		watching.Wait()
		return slices.Max(pauses)
	}
}
