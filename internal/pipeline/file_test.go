package pipeline

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/yaml.v3"

	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/internal/components/kafka"
)

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipeline.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestVariablesExpandAsTheEngineExpandsThem(t *testing.T) {
	t.Setenv("SET", "a$1b")
	t.Setenv("EMPTY", "")
	t.Setenv("LINES", "a\nb")
	t.Setenv("ENCODED", "aGk=")
	for _, text := range []string{
		"${SET}", "${EMPTY}x", "${EMPTY:else}", "${ABSENT:a:b}", "${ABSENT:}x", "${LINES}", "${ENCODED|base64decode}",
		"${ABSENT:aGk=|base64decode}", "${{SET}}", "${{SET:x}}", "${ABSENT:${! @table }}", "${! @table }$SET",
	} {
		document := "output: {reject: '" + text + "'}"
		builder := service.NewStreamBuilder()
		builder.DisableLinting()
		require.NoError(t, builder.SetYAML(document))
		engines, err := builder.AsYAML()
		require.NoError(t, err)
		ours, err := expandVariables(document)
		require.NoError(t, err)
		var want, got struct{ Output struct{ Reject string } }
		require.NoError(t, yaml.Unmarshal([]byte(engines), &want))
		require.NoError(t, yaml.Unmarshal([]byte(ours), &got))
		assert.Equal(t, want, got, text)
	}
}

func TestARehearsalRunsEveryProcessorOnTheWayInOrder(t *testing.T) {
	step := func(name string) string { return `processors: [{mapping: 'meta to = @to.or("") + "` + name + `"'}]` }
	t.Setenv("KEY", "${NOT_AGAIN}")
	resources := write(t, `output_resources: [{label: out, `+step("e")+`, kafka_franz: {seed_brokers: ['127.0.0.1:1'], topic: '${! @to }', key: '${KEY}'}}]`)
	file, err := Load(write(t, "\ufeff"+`
input: {broker: {inputs: [{generate: {mapping: 'root = 1'}, `+step("x")+`}, {resource: in}]}, `+step("b")+`}
input_resources:
  - label: in
    `+step("a")+`
    servicenow_table:
      url: acme
      auth: {username: u, password: p}
      checkpoint_cache: c
      tables: [&first {name: incident, start_from: 2026-01-31}, {<<: *first, name: problem}]
pipeline: {`+step("c")+`}
output: {fallback: [{resource: out, `+step("d")+`}, {drop: {}}]}
`), []string{resources})
	require.NoError(t, err)
	sources, err := file.Sources()
	require.NoError(t, err)
	require.Len(t, sources, 1)
	assert.Equal(t, 2026, sources[0].Reader.Tables[1].Start.At.Year())

	rehearsal, err := sources[0].Rehearse()
	require.NoError(t, err)
	defer rehearsal.Close()
	deliveries, err := rehearsal.Run(t.Context(), service.MessageBatch{service.NewMessage([]byte(`{}`))})
	require.NoError(t, err)
	require.Len(t, deliveries[0], 1)
	assert.Equal(t, "abcde", deliveries[0][0].Record.Topic)
	assert.Equal(t, "${NOT_AGAIN}", string(deliveries[0][0].Record.Key))
}

func TestAFileThatIsNoPipelineIsRefusedWithTheCause(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for _, pair := range strings.Fields("01 12 23 34 45 56 67") {
		bomb += "a" + pair[1:] + ": &a" + pair[1:] + " [" + strings.Repeat("*a"+pair[:1]+", ", 20) + "]\n"
	}
	for cause, content := range map[string]string{
		"not a pipeline":   "",
		"line 1":           "inptu: {}",
		"not set: NOT_SET": "output: {reject: '${NOT_SET}'}",
		"--resources":      "output: {resource: elsewhere}",
		"in a circle":      "output: {resource: a}\noutput_resources: [{label: a, retry: {output: {resource: a}}}]",
		"anchors":          bomb,
	} {
		_, err := Load(write(t, content), nil)
		assert.ErrorContains(t, err, cause)
	}
}

func TestARehearsalRefusesWhatTheKafkaOutputWould(t *testing.T) {
	file, err := Load(write(t, `
input: {servicenow_table: {url: acme, auth: {username: u, password: p}, checkpoint_cache: c, tables: [{name: incident}]}}
output: {kafka_franz: {seed_brokers: ['127.0.0.1:1'], topic: rows, key: '${! @absent }', timestamp_ms: '${! content() }'}}
`), nil)
	require.NoError(t, err)
	sources, err := file.Sources()
	require.NoError(t, err)
	rehearsal, err := sources[0].Rehearse()
	require.NoError(t, err)
	defer rehearsal.Close()

	batch := service.MessageBatch{service.NewMessage([]byte("soon")), service.NewMessage([]byte("5000"))}
	deliveries, err := rehearsal.Run(t.Context(), batch)
	require.NoError(t, err)
	refused, written := deliveries[0][0], deliveries[1][0]
	assert.ErrorContains(t, refused.Err, "timestamp_ms must be a whole number")
	assert.Nil(t, refused.Record)
	require.NoError(t, written.Err)
	assert.Equal(t, int64(5), written.Record.Timestamp.Unix())
	assert.Nil(t, written.Record.Key)
}

func TestASecretIsJudgedAsItIsAfterDecoding(t *testing.T) {
	path := write(t, "input:\n  servicenow_table:\n    auth:\n      password: ${SECRET|base64decode}\n")
	check := func(secret string) error {
		t.Setenv("SECRET", base64.StdEncoding.EncodeToString([]byte(secret)))
		return CheckSecretQuoting(path)
	}
	assert.NoError(t, check("abcd"))
	assert.ErrorContains(t, check("ab #cd"), "(4): YAML would change")
}
