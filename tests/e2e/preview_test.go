package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// previewed pins the names of preview's JSON.
type previewed struct {
	From, Output, Topic, Key, Body, Rejected string
	Metadata                                 map[string]string
	Headers                                  []struct{ Key, Value string }
	ProcessorError                           string `json:"processor_error"`
	Write                                    struct {
		Method, Target, Body, Outcome, Class string
		FollowsAnother                       bool `json:"follows_another"`
	}
}

func runPreview(t *testing.T, env harness.Env, stdin string, args ...string) ([]previewed, harness.Result) {
	t.Helper()
	result := harness.Run(t, harness.Command{Args: append([]string{"preview", "--json"}, args...), Env: env, Stdin: stdin})
	require.Zero(t, result.Code, result.Output)
	assert.NotContains(t, result.Output, fake.Password)
	return recipeDecode[struct{ Messages []previewed }](t, []byte(result.Stdout)).Messages, result
}

const previewLogin = `url: '${SERVICENOW_URL}', auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}`

func TestPreviewShowsRowsAfterTheProcessorsWithTopicKeyAndMetadata(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Seed("incident", fake.Seeding{Rows: 5000})
	r.Seed("change_request", fake.Seeding{Rows: 2})
	path := harness.WriteFile(t, "pipeline.yaml", `
input:
  servicenow_table: {`+previewLogin+`, checkpoint_cache: cursors,
    tables: [{name: incident, fields: [number]}, {name: change_request, start_from: now}, {name: task, alias: none, query: number=x}]}
  processors: [{mapping: 'root = if !this.number.re_match("[05]$") && @table == "incident" { deleted() }'}]
pipeline:
  processors:
    - mapping: |
        meta authorization = env("SERVICENOW_PASSWORD")
        root = {"n": this.number, "user_password": env("SERVICENOW_PASSWORD")}
output:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topic: 'sn.${! @table }'
    key: '${! this.n }'
    metadata: {include_patterns: [^operation$, ^authorization$]}
    create_topics: {enabled: true}
cache_resources: [{label: cursors, bolt: {path: cursors.db}}]
`)
	messages, result := runPreview(t, r.env, "", path, "--count", "3")
	require.Len(t, messages, 3)
	for _, m := range messages {
		assert.Equal(t, "sn.incident", m.Topic)
		assert.Regexp(t, `^INC\d+[05]$`, m.Key)
		assert.JSONEq(t, `{"n": "`+m.Key+`", "user_password": "***"}`, m.Body)
		assert.NotNil(t, r.Get("incident", m.Metadata["servicenow_sys_id"]))
		assert.Len(t, m.Headers, 2)
	}
	assert.Contains(t, result.Stderr, "change_request starts from now")
	assert.Contains(t, result.Stderr, "none: read 0 messages, and showed 0; there are no more")
	assert.Less(t, r.Stats().Rows, 1000, "the table is not read whole")
	topics, err := r.kafka.Admin(t).ListTopics(t.Context())
	require.NoError(t, err)
	assert.Empty(t, topics)

	messages, _ = runPreview(t, r.env, "", path, "--table", "change_request", "--start-from", "beginning")
	assert.Len(t, messages, 2)

	r.SetAccess("incident", func(a *fake.Access) { a.Denied = true })
	result = r.command("", "preview", path, "--table", "incident", "--table", "change_request", "--start-from", "beginning")
	assert.Equal(t, 1, result.Code)
	assert.Regexp(t, "(?m)^incident: .*403", result.Stderr)
	assert.Contains(t, result.Stdout, "sn.change_request", "one table's failure stops no other")
}

func TestPreviewKeepsToItsCountWhenAMessageIsSplit(t *testing.T) {
	t.Parallel()
	path := harness.WriteFile(t, "pipeline.yaml", `
input: {generate: {mapping: 'root = range(0, 5000)', interval: ''}}
pipeline: {processors: [{unarchive: {format: json_array}}]}
`)
	messages, _ := runPreview(t, nil, "", path)
	require.Len(t, messages, 10)
	assert.Equal(t, "9", messages[9].Body)
}

func TestPreviewOfAWriterLooksUpAndWritesNothing(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	known := r.Insert("incident", fake.Row{"correlation_id": "known"})
	caller := r.Insert("sys_user", fake.Row{"email": "ada@example.com"})
	missing := strings.Repeat("a", 32)
	path := harness.WriteFile(t, "pipeline.yaml", `
input: {http_server: {}}
output:
  servicenow_table: {`+previewLogin+`, table: incident, operation: '${! @operation }', correlation_field: correlation_id,
    references: {caller_id: email}, batch_api: true, error_output: reports}
output_resources: [{label: reports, file: {path: '`+filepath.Join(t.TempDir(), "reports")+`'}}]
`)
	messages, _ := runPreview(t, r.env, `{"correlation_id": "known", "caller_id": "ada@example.com"}
{"correlation_id": "new", "state": "2"}
{"correlation_id": "new", "state": "3"}
{"sys_id": "`+missing+`", "correlation_id": "by id"}
{"correlation_id": "other", "caller_id": "nobody@example.com"}
{"correlation_id": "other", "colour": "red"}
not JSON`, path, "--stdin", "--meta", "operation=upsert")
	require.Len(t, messages, 7)
	assert.Equal(t, "PATCH", messages[0].Write.Method)
	assert.Contains(t, messages[0].Write.Target, "/api/now/table/incident/"+known)
	assert.Contains(t, messages[0].Write.Body, `"caller_id":"`+caller+`"`)
	for i, follows := range []bool{false, true, false} {
		assert.Equal(t, "POST", messages[1+i].Write.Method)
		assert.Equal(t, follows, messages[1+i].Write.FollowsAnother)
		assert.Empty(t, messages[1+i].Rejected)
	}
	for i, class := range []string{"unresolved_reference", "unknown_field", "invalid"} {
		assert.Equal(t, class, messages[4+i].Write.Class)
		assert.NotEmpty(t, messages[4+i].Rejected)
		assert.Empty(t, messages[4+i].Write.Method)
	}

	text := r.command(`{"sys_id": "`+known+`"}`+"\n"+`{"sys_id": "`+missing+`"}`+"\n\x1b[2J", "preview", path, "--meta", "operation=delete").Stdout
	assert.Contains(t, text, "request   DELETE /api/now/table/incident/"+known)
	assert.Contains(t, text, "the outcome is not_found")
	assert.NotContains(t, text, "\x1b")

	for _, request := range r.Requests() {
		assert.Equal(t, http.MethodGet, request.Method, request.Path)
	}
	refused := r.command("", "preview", path)
	assert.Equal(t, 1, refused.Code)
	assert.Contains(t, refused.Stderr, "--stdin")
}

func TestPreviewReadsATopicOutsideTheGroupAndEndsByItself(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	topic := r.kafka.NewTopic(t, 2)
	r.env["KAFKA_TOPIC"] = topic
	path := harness.RepoPath(t, "config", "kafka-to-servicenow.yaml")
	messages, result := runPreview(t, r.env, "", path)
	assert.Empty(t, messages)
	assert.Contains(t, result.Stderr, "there are no more")

	for n := range 3 {
		r.kafka.Produce(t, topic, &kgo.Record{Value: fmt.Appendf(nil, `{"short_description": "%d"}`, n)})
	}
	messages, _ = runPreview(t, r.env, "", path)
	require.Len(t, messages, 3)
	groups, err := r.kafka.Admin(t).ListGroups(t.Context())
	require.NoError(t, err)
	assert.Empty(t, groups)
	assert.Zero(t, r.Count("incident"))

	p := harness.StartPipelineFile(t, path, r.env)
	p.WaitUntil("the writes", func() bool { return r.Count("incident") == 3 })
	for _, m := range messages {
		sent := recipeDecode[fake.Row](t, []byte(m.Write.Body))
		assert.Equal(t, sent["short_description"], r.Get("incident", sent["sys_id"])["short_description"], "the run derives the same id")
	}
	messages, _ = runPreview(t, r.env, "", path, "--count", "2")
	assert.Len(t, messages, 2)
}

func TestPreviewReadsAndWritesHermesWithoutATrace(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	r.createOnKafka()
	r.write(1, 0, 1)
	r.write(2, 1, 2)
	messages, _ := runPreview(t, r.env, "", harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), "--count", "2")
	require.Len(t, messages, 2)
	assert.ElementsMatch(t, []string{"1", "2"}, []string{messages[0].Metadata["hermes_cluster"], messages[1].Metadata["hermes_cluster"]})
	assert.Equal(t, hermesTopic, messages[0].Topic)
	assert.Zero(t, r.count(0))
	for cluster := 1; cluster <= 2; cluster++ {
		groups, err := r.side(cluster).Admin(t).ListGroups(t.Context())
		require.NoError(t, err)
		assert.Empty(t, groups)
	}

	r.write(0, 0, 1)
	messages, _ = runPreview(t, r.env, "", harness.RepoPath(t, "config", "kafka-to-hermes.yaml"))
	require.Len(t, messages, 1)
	assert.Equal(t, hermesFullTopic, messages[0].Topic)
	assert.Equal(t, 2, r.count(1)+r.count(2))
}

func TestPreviewChangesNoCacheOrFileAndCallsOutOnlyToRead(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method != http.MethodGet {
			posts.Add(1)
		}
		if req.URL.Path == "/broken" {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = fmt.Fprint(w, req.Method)
	}))
	t.Cleanup(server.Close)
	dir, names := t.TempDir(), filepath.Dir(harness.WriteFile(t, "a", "Ada"))
	input := harness.WriteFile(t, "input", "a\na\n")
	env := harness.Env{"SERVER": server.URL, "DIR": dir, "NAMES": names, "INPUT": input, "TOKEN": fake.Password}
	path := harness.WriteFile(t, "pipeline.yaml", `
input: {file: {paths: ['${INPUT}'], delete_on_finish: true}}
pipeline:
  processors:
    - dedupe: {cache: seen, key: '${! content() }'}
    - cache: {resource: stored, operator: set, key: k, value: v}
    - cache: {resource: names, operator: get, key: '${! content() }'}
    - branch: {processors: [{http: {url: '${SERVER}', verb: GET}}], result_map: 'meta got = content().string()'}
    - mapping: root.name = content().string()
    - branch: {processors: [{resource: alert}]}
    - workflow:
        meta_path: ''
        branches:
          inner: {processors: [{label: notify, http: {url: '${SERVER}'}}], result_map: 'meta posted = content().string()'}
    - http: {url: '${SERVER}/broken?token=${TOKEN}', verb: GET, retries: 0}
processor_resources: [{label: alert, http: {url: '${SERVER}'}}]
output:
  broker: {outputs: [{dynamic: {outputs: {with.dot: {file: {path: '${DIR}/out'}}}}}, {reject_errored: {cache: {target: seen, key: k}}}]}
cache_resources:
  - {label: seen, file: {directory: '${DIR}'}}
  - {label: stored, bolt: {path: '${DIR}/stored.db'}}
  - {label: names, file: {directory: '${NAMES}'}}
`)
	messages, result := runPreview(t, env, "", path)
	require.Len(t, messages, 2, "one of the two lines, at two outputs")
	assert.Equal(t, "file", messages[0].Output)
	assert.JSONEq(t, `{"name": "Ada"}`, messages[0].Body)
	assert.Equal(t, "GET", messages[0].Metadata["got"])
	assert.Contains(t, messages[0].ProcessorError, "400")
	assert.Contains(t, messages[1].Rejected, "400")
	assert.Contains(t, result.Stderr, "The cache seen is replaced")
	assert.Contains(t, result.Stderr, "http (notify) is left out")
	assert.Zero(t, posts.Load())

	messages, result = runPreview(t, env, "", path, "--call-out")
	assert.Equal(t, "POST", messages[0].Metadata["posted"])
	assert.Contains(t, result.Stderr, "http (notify) really runs")

	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	assert.FileExists(t, input)
}
