package e2e

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestReplicateAppliesOnlyWhatASaveChanges(t *testing.T) {
	r := newReplicateRig(t)
	const steadyName, editedName = "steady [prod] -> steady [SN]", "events [SN] -> events [prod]"
	steady := replicateEntry("to", "steady", "steady")
	r.kafka.CreateTopic(t, "steady", hermesPartitions)
	r.createOnHermes(1, 2)
	out, first, second := r.writeLocal("steady", 0, 50), r.write(1, 0, 50), r.write(2, 50, 100)
	r.save(steady, replicateEntry("from", "events", "events", "active: false"))
	p := r.replicate()
	r.awaitCopies(r.side(1), fakehermes.Prefix+"steady", "", out)
	replicateAwaitState(p, editedName, status.StateInactive)
	p.WaitReady()

	// The first is refused as it is read, and the second only when its stream is built.
	r.save(replicateEntry("from", "events", "events", "activ: true"))
	replicateAwaitRefusal(p, "line 16: a replication from_servicenow has no field \"activ\": did you mean active?")
	r.env["SNCONNECT_HTTP_ADDRESS"] = p.HTTPAddr
	shown := harness.Run(t, harness.Command{Args: []string{"status", r.path}, Env: r.env}).Stdout
	assert.Contains(t, shown, "did you mean active?")
	assert.Contains(t, shown, steadyName)
	r.save(replicateEntry("from", "events", "events", "commit_period: soon"), replicateEntry("from", "tried", "events"),
		replicateEntry("to", "a", "a", "processors: [{dedupe: {cache: none, key: k}}]"))
	replicateAwaitRefusal(p, "line 16: "+editedName+": commit_period: \"soon\" is not a duration")
	replicateAwaitRefusal(p, "line 18: a [prod] -> a [SN]: processors.0: cache resource")
	out = append(out, r.writeLocal("steady", 50, 100)...)
	r.awaitCopies(r.side(1), fakehermes.Prefix+"steady", "", out)
	assert.Zero(t, r.kafka.Count(t, "tried"), "a stream that was only tried has copied")

	r.save(steady, replicateEntry("from", "events", "events", "processors: [{label: dropped, noop: {}}]"))
	replicateAwaitRefusal(p, "")
	r.awaitCopies(r.kafka.Broker, "events", "", first, second)
	r.save(steady, replicateEntry("from", "events", "events", `processors: [{mapping: 'root = "edited"'}]`))
	p.WaitForLog("Restarting " + editedName)
	p.WaitUntil("the processor to work", func() bool {
		r.side(1).Produce(t, hermesFullTopic, &kgo.Record{Key: []byte("probe"), Value: []byte("plain")})
		return harness.LatestByKey(r.kafka.ReadAll(t, "events"))["probe"] == "edited"
	})
	r.awaitCopies(r.kafka.Broker, "events", "", first, second)

	_, metrics := p.Get("/metrics")
	assert.Contains(t, metrics, `stream="`+editedName+`"`)
	assert.NotContains(t, metrics, `label="dropped"`)
	r.save(steady)
	p.WaitUntil("the metrics of the removed one to go", func() bool {
		_, metrics := p.Get("/metrics")
		return strings.Contains(metrics, steadyName) && !strings.Contains(metrics, editedName)
	})
	assert.Len(t, replicateReport(p).Replications, 1)
	assert.Zero(t, p.Terminate())
	assert.Equal(t, 1, strings.Count(p.Output(), "ing "+steadyName), "it is started once, and never stopped or restarted")
}

func TestReplicateBothWaysNeitherLoopsNorRepeatsAcrossARestart(t *testing.T) {
	r := newReplicateRig(t)
	r.createOnHermes(1, 2)
	r.createOnKafka()
	r.save(replicateEntry("to", "events", "events", "commit_period: 1h"), replicateEntry("from", "events", "events", "commit_period: 1h"))
	var local, near []*kgo.Record
	for round := range 3 {
		p := r.replicate()
		local, near = append(local, r.write(0, 200*round, 200*round+100)...), append(near, r.write(1, 200*round+100, 200*round+200)...)
		// Each side's own records come after any echo from the round before, so that would be a repeat by now.
		for b, topic := range map[*harness.Broker]string{&r.kafka.Broker: hermesTopic, new(r.side(1)): hermesFullTopic} {
			r.awaitCopies(*b, topic, hermesLoopHeader, local, near)
		}
		require.Zero(t, p.Terminate())
	}
	assert.Equal(t, []int{600, 600}, []int{r.count(0), r.count(1)})
}

func TestReplicateLetsNoRecordPassOneThatAProcessorFailsOn(t *testing.T) {
	r := newReplicateRig(t)
	r.kafka.CreateTopic(t, "orders", 1)
	r.kafka.Produce(t, "orders", kgo.StringRecord("1"), kgo.StringRecord("2"), kgo.StringRecord("3"))
	const failsOnce = `root = if content() == "2" && count("tries") == 1 { throw("not yet") }`
	r.save(replicateEntry("to", "orders", "orders", "processors: [{mapping: '"+failsOnce+"'}]"))
	r.replicate()
	var values []string
	for _, record := range r.side(1).WaitForRecords(t, fakehermes.Prefix+"orders", 3) {
		values = append(values, string(record.Value))
	}
	assert.Equal(t, []string{"1", "2", "3"}, values)
}

func TestReplicateWritesNoPartOfARecordThatAProcessorFailsOn(t *testing.T) {
	r := newReplicateRig(t)
	r.kafka.CreateTopic(t, "orders", 1)
	r.kafka.Produce(t, "orders", kgo.StringRecord("[1,2]"), kgo.StringRecord("[3,4,5]"))
	const failsOnce = `root = if this == 4 && count("tries") == 1 { throw("not yet") }`
	r.save(replicateEntry("to", "orders", "orders", "processors: [{unarchive: {format: json_array}}, {mapping: '"+failsOnce+"'}]"))
	r.replicate()
	var values []string
	for _, record := range r.side(1).WaitForRecords(t, fakehermes.Prefix+"orders", 5) {
		values = append(values, string(record.Value))
	}
	assert.Equal(t, []string{"1", "2", "3", "4", "5"}, values)
}

func TestReplicateKeepsOrderThroughProcessorsThatDivideABatch(t *testing.T) {
	const failsOnce = `{mapping: 'root = if content() == "2" && count("tries") == 1 { throw("not yet") }'}`
	for name, processors := range map[string]string{
		"split":    "{split: {size: 1}}, " + failsOnce,
		"group_by": `{group_by_value: {value: '${! content().number() % 2 }'}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplicateRig(t)
			r.kafka.CreateTopic(t, "orders", 1)
			var records []*kgo.Record
			var want, got []string
			for i := range 50 {
				records, want = append(records, kgo.KeyStringRecord("k", fmt.Sprint(i))), append(want, fmt.Sprint(i))
			}
			r.kafka.Produce(t, "orders", records...)
			r.save(replicateEntry("to", "orders", "orders", "processors: ["+processors+"]"))
			r.replicate()
			for _, record := range r.side(1).WaitForRecords(t, fakehermes.Prefix+"orders", len(want)) {
				got = append(got, string(record.Value))
			}
			assert.Equal(t, want, got)
		})
	}
}

func TestReplicateSaysWhatToDoWhenAProcessorDropsThePartition(t *testing.T) {
	r := newReplicateRig(t)
	r.createOnHermes(1, 2)
	r.write(1, 0, 1)
	r.save(replicateEntry("from", "events", "events", "processors: [{mapping: 'meta = deleted()'}]"))
	r.replicate().WaitForLog("such as kafka_partition, or partition by key")
}

func TestReplicateProcessesShareThePartitions(t *testing.T) {
	r := newReplicateRig(t)
	r.createOnKafka()
	r.save(replicateEntry("to", "events", "events"))
	one, other := r.replicate(), r.replicate()
	var written []*kgo.Record
	one.WaitUntil("both to have copied", func() bool {
		written = append(written, r.write(0, len(written), len(written)+hermesPartitions)...)
		copied := func(p *harness.Process) bool {
			all := replicateReport(p).Replications
			return len(all) == 1 && all[0].Messages > 0
		}
		return copied(one) && copied(other)
	})
	require.Zero(t, one.Terminate())
	written = append(written, r.write(0, len(written), len(written)+20)...)
	r.awaitCopies(r.side(1), hermesFullTopic, "", written)
}

func TestReplicateTakesUpRenewedCertificatesAndOutlivesRefusedOnes(t *testing.T) {
	r := newReplicateRig(t)
	localCA, presented := pki.NewCA("Local CA"), sync.Map{}
	serverTLS := localCA.MutualTLS()
	serverTLS.VerifyConnection = func(state tls.ConnectionState) error {
		presented.Store(state.PeerCertificates[0].Subject.CommonName, true)
		return nil
	}
	secure := harness.FakeKafka(t, kfake.TLS(serverTLS))
	secure.Opts = []kgo.Opt{kgo.DialTLSConfig(localCA.ClientTLS("test"))}
	write := func(name string, content []byte) string {
		require.NoError(t, os.WriteFile(filepath.Join(r.dir, name), content, 0o600))
		return filepath.Join(r.dir, name)
	}
	first, renewed := localCA.Client("first"), localCA.Client("renewed")
	r.createOnHermes(1, 2)
	records := r.write(1, 0, 40)
	r.save(
		replicateEntry("from", "refused", "events", fmt.Sprintf("keystore: {path: %s, password: '${HERMES_PASSWORD}'}",
			write("own.p12", pki.NewCA("Another CA").Client("acme").Keystore(fakehermes.Password)))),
		fmt.Sprintf("  - name: secure\n    seed_brokers: [%s]\n    tls: {enabled: true, root_cas_file: %s, client_certs: [{cert_file: %s, key_file: %s}]}\n"+
			"    replications:\n", secure.Seeds(), write("ca.pem", localCA.CertPEM()), write("cert.pem", first.CertPEM()), write("key.pem", first.KeyPEM())),
		replicateEntry("from", "events", "events"),
	)
	p := r.replicate()
	p.WaitForLog("events [SN] -> refused [prod] has stopped, and is tried again")
	assert.Contains(t, replicateAwaitState(p, "events [SN] -> refused [prod]", status.StateFailed).Error, "certificate")
	hermesAwaitNotReady(p, "refused [prod]: failed")
	r.awaitCopies(secure.Broker, "events", "", records)

	// Half a renewal holds up neither the replication that it is for, nor another's renewal.
	write("cert.pem", renewed.CertPEM())
	write("own.p12", r.CA.Client("acme").Keystore(fakehermes.Password))
	replicateAwaitRefusal(p, "events [SN] -> events [secure]: tls")
	records = append(records, r.write(1, 40, 80)...)
	r.awaitCopies(secure.Broker, "events", "", records)
	r.awaitCopies(r.kafka.Broker, "refused", "", records)

	write("key.pem", renewed.KeyPEM())
	replicateAwaitRefusal(p, "")
	p.WaitUntil("the renewed certificate to be presented", func() bool { _, seen := presented.Load("renewed"); return seen })
	records = append(records, r.write(1, 80, 120)...)
	r.awaitCopies(secure.Broker, "events", "", records)
	p.WaitReady()
}

func TestReplicateRefusesToStartWithNothingThatCanRun(t *testing.T) {
	r := newReplicateRig(t)
	r.save(replicateEntry("to", "a", "a"), replicateEntry("to", "b", "b"))
	r.env["HERMES_PASSWORD"], r.env["SNCONNECT_HTTP_ADDRESS"] = "not-the-password", harness.FreeAddr(t)
	result := harness.Run(t, harness.Command{Args: []string{"replicate", r.path}, Env: r.env})
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, `^\S+: line 16: a \[prod\] -> a \[SN\]: keystore .*password.*\n$`, result.Stderr)
	assert.NotContains(t, result.Output, "not-the-password")
}

func TestReplicateExampleLintsAndRuns(t *testing.T) {
	r := newReplicateRig(t)
	example := harness.RepoPath(t, "examples", "replications.yaml")
	run := func(args ...string) harness.Result { return harness.Run(t, harness.Command{Args: args, Env: r.env}) }
	assert.Zero(t, run("lint", example).Code)
	r.save(replicateEntry("sideways", "a", "a"))
	assert.Contains(t, run("lint", example, r.path).Stderr, "line 16: there is no direction")
	assert.Contains(t, run("run", example).Stderr, "run it with `snconnect replicate")

	require.NoError(t, r.CreateTopic("sn_streamconnect.echo", 1, 1, 2))
	r.kafka.Produce(t, "to-servicenow", kgo.StringRecord("from ann@example.com"))
	harness.StartReplications(t, example, r.env)
	assert.Equal(t, "from ann@example.com", string(r.kafka.WaitForRecords(t, "from-servicenow", 1)[0].Value))
	assert.Equal(t, "from [e-mail]", string(r.kafka.WaitForRecords(t, "from-servicenow-redacted", 1)[0].Value))
}
