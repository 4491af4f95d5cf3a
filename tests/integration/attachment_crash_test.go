//go:build integration

package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const attachmentReadBack = `
input:
  servicenow_table:
    url: &url '${SERVICENOW_URL}'
    auth: &auth {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    tables: [{name: sys_attachment}]
    checkpoint_cache: checkpoints
    late_commit_window: 1s
    stop_when_caught_up: true
pipeline:
  processors:
    - servicenow_attachment: {url: *url, auth: *auth, retry: {initial_interval: 10ms}}
output:
  file: {path: '${DIR}/${! @servicenow_table_sys_id }-${! @servicenow_safe_file_name }', codec: all-bytes}
cache_resources:
  - {label: checkpoints, memory: {}}
`

func TestFilesAreStoredOnceThroughLostAnswersAndKills(t *testing.T) {
	t.Parallel()
	const files, largest = 1000, 50_000
	instance := fake.New(fake.Options{CountersOnly: true, Settings: fake.Settings{Latency: fake.Latency{PerWrite: 30 * time.Millisecond}}})
	incidents, random := instance.Seed("incident", fake.Seeding{Rows: 50}), rand.NewChaCha8([32]byte{})
	records, want := make([]*kgo.Record, files), map[string][]byte{}
	for n := range records {
		incident, name, content := incidents[n%len(incidents)], fmt.Sprint("file-", n, ".bin"), make([]byte, 1+random.Uint64()%largest)
		_, _ = random.Read(content) // It cannot fail.
		records[n] = &kgo.Record{Value: content, Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(incident)}, {Key: "name", Value: []byte(name)}}}
		want[incident+"-"+name] = content
	}
	crashRun{
		instance: instance, output: "servicenow_attachment", records: records,
		settings: []string{"table=incident", "sys_id=${! @id }", "file_name=${! @name }", "settle_time=1s"},
		progress: func() int { return instance.Count("sys_attachment") }, total: files,
	}.run(t)
	require.Equal(t, files, instance.Count("sys_attachment"))

	instance.Set(func(s *fake.Settings) { s.Attachments.CutDownloads = 10 })
	server, dir := instance.Serve(), t.TempDir()
	t.Cleanup(server.Close)
	env := harness.Env{"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password, "DIR": dir}
	require.Zero(t, harness.StartPipeline(t, attachmentReadBack, env).Wait())
	for name, content := range want {
		got, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, content, got, name)
	}
}
