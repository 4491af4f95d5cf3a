package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	streamsGenerator = `input: {generate: {count: 1, mapping: 'root = {"short_description": "made"}'}}` + "\n"
	streamsLogin     = "username: kafka, password: " + fake.Password
	notReady         = http.StatusServiceUnavailable
)

func TestStreamsAFailureEndsOnlyItsOwnAndStaysVisible(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer registry.Close()
	untrusted := httptest.NewUnstartedServer(nil)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	refused := fmt.Sprintf("seed_brokers: [%q], tls: {enabled: true}", untrusted.Listener.Addr())
	failing := map[string]struct{ config, cause string }{
		"reader": {r.reader("{name: u_nothing}"), "the table does not exist"},
		"writer": {streamsGenerator + r.output("username: other, password: wrong"), "refused the credentials"},
		"source": {"input: {kafka_franz: {" + refused + ", topics: [in]}}\noutput: {drop: {}}", "certificate"},
		"sink":   {streamsGenerator + "output: {kafka_franz: {" + refused + ", topic: out}}", "certificate"},
		"registry": {
			streamsGenerator + fmt.Sprintf("pipeline: {processors: [{schema_registry_encode: {url: %q, subject: s}}]}\n", registry.URL) +
				"output: {file: {path: unconverted}}", "check basic_auth",
		},
	}
	r.save("streams/good.yaml", r.reader("{name: incident}"))
	for id, stream := range failing {
		r.save("streams/"+id+".yaml", stream.config)
	}
	r.startStreams(nil)

	for id, stream := range failing {
		r.await("/streams/"+id, http.StatusOK, `"active":false.*"error":".*`+stream.cause)
		r.await("/"+id+"/ready", notReady, `^\{"error":".*`+stream.cause)
		r.await("/ready", notReady, "stream "+id+" has failed: .*"+stream.cause)
		r.await("/servicenow/status", http.StatusOK, `"stream":"`+id+`","component":"[^"]+","message":"[^\n]*`+stream.cause)
		r.await("/metrics", http.StatusOK, `servicenow_stream_failed\{.*stream="`+id+`"\} 1`)
		line := regexp.MustCompile("The stream stops until.*" + stream.cause + ".*stream=" + id)
		r.WaitUntil("a log line like "+line.String(), func() bool { return line.MatchString(r.Output()) })
	}
	shown := r.status("-r", "caches.yaml", "streams/reader.yaml")
	assert.Regexp(t, `(?s)reader has stopped until.*u_nothing`, shown)
	assert.NotContains(t, shown, "writer")
	assert.NoFileExists(t, filepath.Join(r.dir, "unconverted"))
	r.in.Insert("incident", fake.Row{"short_description": "after the failures"})
	r.await("/metrics", http.StatusOK, `input_received\{.*stream="good"\} 4\n`)
	r.await("/good/ready", http.StatusOK, "")

	r.mustCall(http.MethodPut, "/streams/reader", r.reader("{name: change_request}"))
	r.mustCall(http.MethodPut, "/streams/writer", streamsGenerator+r.output(streamsLogin))
	for _, id := range []string{"source", "sink", "registry"} {
		r.mustCall(http.MethodDelete, "/streams/"+id, "")
	}
	r.awaitRows("change_request", 2)
	r.WaitUntil("the write", func() bool { return len(r.in.Writes("incident", "")) == 1 })
	r.WaitReady()
	r.awaitNoMetric("servicenow_stream_failed")
	r.await("/servicenow/status", http.StatusOK, `"failures":\[\]`)

	r.mustCall(http.MethodPost, "/streams/twin", r.reader("{name: change_request}"))
	r.await("/reader/ready", notReady, "checkpoint_key")
	r.mustCall(http.MethodPut, "/streams/good", r.reader("{name: incident, query: active=true}"))
	r.await("/good/ready", notReady, "on_query_change")
	assert.Zero(t, r.Terminate())
}

func TestStreamsFollowTheirFilesAndTakeTheirMetricsAlong(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	r.save("streams/tables.yaml", r.reader("{name: incident}, {name: change_request}"))
	r.save("streams/writer.yaml", "input: {generate: {interval: 1s, mapping: 'root = deleted()'}}\n"+r.output(streamsLogin))
	r.startStreams(nil, "-w", "--no-api")
	r.awaitRows("incident", 3)
	r.awaitRows("change_request", 2)
	r.await("/metrics", http.StatusOK, `servicenow_writes_held\{.*stream="writer"`)
	r.await("/streams/tables", http.StatusNotFound, "")

	r.save("streams/tables.yaml", r.reader("{name: incident}"))
	r.awaitNoMetric(`table="change_request"`) // Until it has begun to watch, the engine would miss a removal.
	require.NoError(t, os.Remove(filepath.Join(r.dir, "streams/writer.yaml")))
	page := r.awaitNoMetric(`stream="writer"`)
	assert.Regexp(t, `servicenow_rows_total\{.*table="incident"\} 3\n`, page)
	assert.Regexp(t, `servicenow_lag_seconds\{.*table="incident"\}`, page)

	r.save("streams/tables.yaml", r.input("{name: incident}")+r.output("username: kafka"))
	r.await("/ready", notReady, "stream tables has failed: .*auth.password")
}

func TestStreamsOfHermesFailAloneAndShowNoSecret(t *testing.T) {
	h := newHermesRig(t, fakehermes.Options{})
	h.createOnHermes(1, 2)
	r := newStreamsRig(t)
	shipped, err := os.ReadFile(harness.RepoPath(t, "config", "hermes-to-kafka.yaml"))
	require.NoError(t, err)
	stream, _, _ := strings.Cut(string(shipped), "\nmetrics:")
	r.save("streams/hermes.yaml", stream)
	r.save("streams/table.yaml", strings.Replace(r.reader("{name: incident}"), "poll_interval", "headers: {X-Key: gateway-key}, poll_interval", 1))
	r.startStreams(h.env)
	r.await("/metrics", http.StatusOK, `servicenow_hermes_state\{.*stream="hermes"`)

	hermes, table := r.mustCall(http.MethodGet, "/streams/hermes", ""), r.mustCall(http.MethodGet, "/streams/table", "")
	require.NotEmpty(t, h.env["HERMES_PASSWORD"])
	assert.NotContains(t, hermes, h.env["HERMES_PASSWORD"])
	assert.Contains(t, hermes, h.kafka.Seeds())
	assert.NotContains(t, table, fake.Password)
	assert.NotContains(t, table, "gateway-key")
	assert.Contains(t, table, `"username":"kafka"`)

	code, answer := r.call(http.MethodPut, "/streams/table", r.input("{name: incident}")+r.output("password: '!!!SECRET_SCRUBBED!!!'"))
	assert.Equal(t, http.StatusBadRequest, code)
	assert.Contains(t, answer, "put the secret back")
	r.mustCall(http.MethodPatch, "/streams/table", "input: {servicenow_table: {poll_interval: 2s}}")
	r.await("/table/ready", http.StatusOK, "")
	r.mustCall(http.MethodPost, "/streams/number", streamsGenerator+r.output("username: other, password: 8675309"))
	assert.NotContains(t, r.mustCall(http.MethodGet, "/streams/number", ""), "8675309")

	stranger := harness.WriteFile(t, "keystore.p12", string(pki.NewCA("Another instance").Client("stranger").Keystore(fakehermes.Password)))
	r.mustCall(http.MethodPost, "/streams/stranger", strings.Replace(stream, "${HERMES_KEYSTORE}", stranger, 1))
	r.await("/streams/stranger", http.StatusOK, `"active":false.*refused the client certificate`)
	r.await("/hermes/ready", http.StatusOK, "")

	r.mustCall(http.MethodDelete, "/streams/hermes", "")
	r.awaitNoMetric(`stream="hermes"`)
}

func TestStreamsAnInputWhoseOutputCannotBeBuiltTakesNoPartition(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	broker := harness.FakeKafka(t, kfake.SeedTopics(2, "in"))
	body := []byte(`{"short_description": "from Kafka"}`)
	broker.Produce(t, "in", &kgo.Record{Partition: 0, Value: body}, &kgo.Record{Partition: 1, Value: body})
	input := fmt.Sprintf("input: {kafka_franz: {seed_brokers: [%q], topics: [in], consumer_group: g}}\n", broker.Seeds())
	r.startStreams(nil)
	code, _ := r.call(http.MethodPost, "/streams/s", input+r.output("username: kafka"))
	require.Equal(t, http.StatusBadGateway, code)
	r.mustCall(http.MethodPost, "/streams/s", input+r.output(streamsLogin))
	r.WaitUntil("both writes", func() bool { return len(r.in.Writes("incident", "")) == 2 })
	groups, err := broker.Admin(t).DescribeGroups(t.Context(), "g")
	require.NoError(t, err)
	assert.Len(t, groups["g"].Members, 1)

	code, _ = r.call(http.MethodPut, "/streams/s", input+r.output("username: kafka"))
	require.Equal(t, http.StatusBadGateway, code)
	r.await("/streams/s", http.StatusNotFound, "not found")
}

func TestStreamsOutliveAResourceThatFails(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	broker := harness.FakeKafka(t, kfake.SeedTopics(1, "expiring"))
	more := fmt.Sprintf("cache_resources: [{label: bad, redpanda: {seed_brokers: [%q], topic: expiring}}, ", broker.Seeds()) +
		"{label: own, memory: {}}]\n" +
		"input_resources: [{label: shared, servicenow_table: {url: %q, auth: {%s}, checkpoint_cache: own, tables: [{name: incident}]}}]"
	r.save("more.yaml", fmt.Sprintf(more, r.url, "username: other, password: wrong"))
	r.save("streams/waits.yaml", strings.Replace(r.reader("{name: change_request}"), "cursors", "bad", 1))
	r.save("streams/good.yaml", r.reader("{name: incident}"))
	r.save("streams/uses.yaml", "input: {resource: shared}\noutput: {drop: {}}")
	r.startStreams(nil, "-w", "-r", "more.yaml")
	r.WaitForLog("This resource has failed")
	r.await("/waits/ready", notReady, "cleanup.policy")
	r.awaitRows("incident", 3)
	r.await("/servicenow/status", http.StatusOK, `"component":"shared","resource":true,"message":"[^"]*refused the credentials`)
	assert.Contains(t, r.status("-r", "caches.yaml", "streams/good.yaml"), "The resource shared has failed")

	r.save("more.yaml", fmt.Sprintf(more, r.url, streamsLogin))
	r.await("/servicenow/status", http.StatusOK, `"failures":\[\{"stream":"waits"[^{]*\}\]`)
	assert.Zero(t, r.Terminate())
}

func TestStreamsDoNotStartWithAFileThatCannotBeBuilt(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	r.save("streams/bad.yaml", streamsGenerator+r.output("username: kafka"))
	result := harness.Run(t, harness.Command{Args: []string{"streams", "--set", "http.enabled=false", "streams"}, Dir: r.dir})
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Output, "auth.password")
}

func TestWatcherOutlivesBadEditsAndDropsARemovedTablesMetrics(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	edit := func(pipeline string) { r.save("pipeline.yaml", pipeline+streamsCaches) }
	edit(r.reader("{name: incident}, {name: change_request}"))
	r.launch(nil, "run", "-w", "pipeline.yaml")
	r.awaitRows("incident", 3)
	r.awaitRows("change_request", 2)

	edit(r.reader("{title: incident}"))
	r.WaitForLog("Rejecting updated main config")
	r.await("/ready", http.StatusOK, "")
	edit(r.input("{name: incident}") + r.output("username: kafka"))
	r.await("/ready", notReady, "auth.password")
	edit(r.input("{name: incident}") + fmt.Sprintf("output: {http_client: {url: %q, proxy_url: 'hunter2%%zz'}}\n", r.url))
	r.await("/ready", notReady, `proxy_url string: parse \[hidden\]`)
	assert.NotContains(t, r.mustCall(http.MethodGet, "/servicenow/status", ""), "hunter2")
	edit(r.reader("{name: incident}"))
	r.WaitReady()
	assert.Regexp(t, `servicenow_rows_total\{.*table="incident"\} 3\n`, r.awaitNoMetric(`table="change_request"`))

	edit(r.input("{name: incident}") + r.output("username: other, password: wrong"))
	r.await("/ready", notReady, `^\{"error":".*refused the credentials`)
	r.await("/servicenow/status", http.StatusOK, `"tables":\[\].*"failures":\[\{"component":"output"`)
	assert.Contains(t, r.status("pipeline.yaml"), "The pipeline has stopped until")
	assert.Equal(t, 1, r.Terminate())
}

func TestWatcherExitsOnAFailureThatNoEditCaused(t *testing.T) {
	t.Parallel()
	r := newStreamsRig(t)
	p := harness.StartPipeline(t, r.reader("{name: u_nothing}")+streamsCaches, nil, "-w")
	assert.Equal(t, 1, p.Wait())
	assert.Contains(t, p.Output(), "the table does not exist")
}
