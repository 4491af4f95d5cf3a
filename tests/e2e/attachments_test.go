package e2e

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const attachmentUploader = writeInput + `
output:
  servicenow_attachment:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    table: incident
    sys_id: '${! @kafka_key }'
    file_name: '${! @file_name }'
    settle_time: 10ms
    report_request_body: true
    success_output: ok
    error_output: dead
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}}
  - {label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}
`

// attachmentReplay is the mapping of docs/attachments.md.
const attachmentReplay = `
pipeline:
  processors:
    - mapping: |
        root = this.original.body.or(this.original.body_base64.decode("base64"))
        meta = this.original.metadata
`

func noise(size int) []byte {
	bytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(bytes)
	return bytes
}

func fileRecord(parent, name string, content []byte) *kgo.Record {
	return &kgo.Record{Key: []byte(parent), Value: content, Headers: []kgo.RecordHeader{{Key: "file_name", Value: []byte(name)}}}
}

func TestAttachmentDeadLettersHoldBinaryFilesAndCanBeReplayed(t *testing.T) {
	r := newWriteRig(t)
	r.instance.Set(func(s *fake.Settings) { s.Attachments.Extensions = []string{"txt"} })
	incident := r.instance.Insert("incident", nil)
	r.broker.Produce(t, "in",
		fileRecord(incident, "small.bin", noise(1000)), fileRecord(incident, "large.bin", noise(900_000)), fileRecord(incident, "a.txt", noise(9)))
	p := harness.StartPipeline(t, attachmentUploader, r.env)
	stored := recipeDecode[struct{ Attachment map[string]string }](t, r.records(p, "ok", 1)[0].Value).Attachment
	assert.Equal(t, []string{"a.txt", incident, "9"}, []string{stored["file_name"], stored["table_sys_id"], stored["size_bytes"]})
	dead := r.records(p, "dead", 2)
	assert.Contains(t, string(dead[0].Value), "bin is not an authorized file extension")
	assert.Contains(t, string(dead[1].Value), `"body_left_out":900000`, "in base64 it is too large for Kafka")
	assert.Contains(t, string(dead[1].Value), `"source":{"topic":"in","partition":0,"offset":1}`)
	require.Zero(t, p.Terminate())

	r.instance.Set(func(s *fake.Settings) { s.Attachments.Extensions = nil })
	r.broker.CreateTopic(t, "dead_again", 1)
	replay := strings.NewReplacer("topics: [in]", "topics: [dead]", "topic: dead", "topic: dead_again").Replace(attachmentUploader)
	p = harness.StartPipeline(t, replay+attachmentReplay, r.env)
	assert.Equal(t, noise(1000), r.instance.Content(r.reports(p, "ok", 2)[1].SysID))
	r.records(p, "dead_again", 1)
	assert.Equal(t, 2, r.instance.Count("sys_attachment"), "a report without its file uploads nothing")
}

func TestRecipeIncidentWithLogFileMakesEachOnce(t *testing.T) {
	r := newWriteRig(t)
	r.instance.Set(func(s *fake.Settings) { s.IgnoreClientIDs, s.Attachments.Extensions = true, []string{"log"} })
	r.produce(
		`{"id":"a","summary":"Backup failed","log_name":"../a&b.log","log":"08:00 disk full\n"}`,
		`{"id":7,"summary":"No log"}`,
		`{"id":"c","summary":"Refused log","log_name":"c.exe","log":"x"}`,
	)
	for run, group := range []string{"first", "replay"} {
		p := r.startFile("examples", "incident-with-log-file.yaml", harness.Env{"KAFKA_CONSUMER_GROUP": group})
		assert.Contains(t, r.reports(p, "dead", run+1)[run].Error, "not an authorized file extension")
		require.Zero(t, p.Terminate())
		require.Equal(t, 3, r.instance.Count("incident"))
		files := r.instance.Rows("sys_attachment")
		require.Len(t, files, 1)
		assert.Equal(t, "../a&b.log", files[0]["file_name"])
		assert.Equal(t, "08:00 disk full\n", string(r.instance.Content(files[0]["sys_id"])))
		assert.Equal(t, "Backup failed", r.instance.Get("incident", files[0]["table_sys_id"])["short_description"])
	}
}

func TestRecipeAttachmentsToFilesKeepsEveryNameInsideItsDirectory(t *testing.T) {
	const pointers, skipped = "servicenow.attachments", "servicenow.attachments.skipped"
	r := newRecipeRig(t, fake.Settings{Attachments: fake.AttachmentSettings{Infected: "EICAR", CutDownloads: 4}})
	incident, dir := r.Insert("incident", nil), filepath.Join(t.TempDir(), "files")
	want := map[string][]byte{}
	for i, name := range []string{"empty.txt", "../../../escape", "nul\x00.txt", "CON", strings.Repeat("é", 300) + ".pdf", "..", "page.html"} {
		content := noise(1000 * i)
		if name == "page.html" {
			content = []byte(`<html><form action="login.do"></form></html>`)
		}
		want[r.Attach("incident", incident, name, content, fake.Row{"content_type": "text/html"})] = content
	}
	classes := map[string]string{
		r.Attach("incident", incident, "virus", []byte("EICAR"), nil): "withheld", r.Attach("incident", incident, "big", noise(10_001), nil): "too_large",
	}
	p := r.start("attachments-to-files.yaml", harness.Env{"ATTACHMENT_DIR": dir, "ATTACHMENT_MAX_SIZE": "10KB"})

	for _, record := range r.records(p, pointers, len(want)) {
		pointer := recipeDecode[struct{ Path, SHA256, Record string }](t, record.Value)
		require.True(t, filepath.IsLocal(pointer.Path) && filepath.Dir(pointer.Path) == string(record.Key), pointer.Path)
		content, err := os.ReadFile(filepath.Join(dir, pointer.Path))
		require.NoError(t, err)
		sum := sha256.Sum256(content)
		assert.Equal(t, want[string(record.Key)], content)
		assert.Equal(t, []string{hex.EncodeToString(sum[:]), incident}, []string{pointer.SHA256, pointer.Record})
	}
	for _, record := range r.records(p, skipped, len(classes)) {
		assert.Equal(t, classes[string(record.Key)], recipeDecode[struct{ Class string }](t, record.Value).Class)
	}

	// The row is read, but a page stands in for its file: that holds, says so, and flags nothing.
	r.SetFaults(fake.When(fake.Request.IsDownload, fake.Sometimes(1, 1, fake.Fault{Kind: fake.Hibernating})))
	r.Attach("incident", incident, "late.txt", []byte("late"), nil)
	p.WaitUntil("the hold in the status", func() bool {
		_, body := p.Get("/servicenow/status")
		return strings.Contains(body, "hibernating")
	})
	p.WaitForLog("A download is held")
	r.SetFaults(nil)
	r.records(p, pointers, len(want)+1)

	gone := r.Rows("sys_attachment")[0]["sys_id"]
	r.Delete("sys_attachment", gone)
	r.Insert("sys_audit_delete", fake.Row{"tablename": "sys_attachment", "documentkey": gone})
	for _, record := range r.records(p, pointers, len(want)+2) {
		assert.True(t, record.Value != nil || string(record.Key) == gone)
	}
	r.records(p, skipped, len(classes))
}

func TestAttachmentCommandsChangeNothingAndPrintNoRawBytes(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	incident := r.Insert("incident", nil)
	r.Attach("incident", incident, "a\x1b[2J.bin", []byte("\x1b[2J\x00\xff"), nil)
	r.env["ATTACHMENT_DIR"] = t.TempDir()
	run := func(args ...string) harness.Result { return harness.Run(t, harness.Command{Args: args, Env: r.env}) }
	const login = `url: '${SERVICENOW_URL}', auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}`
	copying := harness.WriteFile(t, "copy.yaml", fmt.Sprintf(`
input:
  servicenow_table: {%[1]s, tables: [{name: sys_attachment}], checkpoint_cache: c}
pipeline:
  processors:
    - servicenow_attachment: {%[1]s}
output:
  servicenow_attachment: {%[1]s, table: incident, sys_id: '${! @servicenow_table_sys_id }', file_name: copy.bin}
cache_resources: [{label: c, memory: {}}]
`, login))

	shown := run("preview", "-n", "1", copying).Stdout
	assert.Contains(t, shown, "POST /api/now/attachment/file?file_name=copy.bin")
	assert.Contains(t, shown, "(the message: 6 bytes of application/octet-stream)")
	assert.False(t, strings.ContainsAny(shown, "\x1b\x00") || !utf8.ValidString(shown), "%q", shown)
	checked := run("check", copying).Stdout
	assert.NotContains(t, shown, "dry run")
	assert.Contains(t, checked, "the Attachment API serves the user")
	assert.Contains(t, checked, "keeps a file from being stored twice")
	assert.Empty(t, r.Writes("", ""))

	p := r.start("attachments-to-files.yaml", nil)
	r.records(p, "servicenow.attachments", 1)
	require.Zero(t, p.Terminate())
	r.ResetJournal()
	verified := run("verify", harness.RepoPath(t, "examples", "attachments-to-files.yaml"))
	assert.Zero(t, verified.Code, verified.Stdout+verified.Stderr)
	for _, req := range r.Requests() {
		assert.False(t, req.IsDownload(), "verify downloads nothing")
	}

	r.env["SERVICENOW_PASSWORD"] = "wrong"
	wrong := harness.StartPipeline(t, `
input: {generate: {count: 1, mapping: 'meta servicenow_sys_id = "a"'}}
pipeline: {processors: [{servicenow_attachment: {`+login+`}}]}
`, r.env)
	assert.NotZero(t, wrong.Wait())
	assert.Contains(t, wrong.Output(), "refused the credentials")
}
