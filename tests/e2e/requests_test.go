package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	requestsBolt   = `bolt: {path: '${STATE}/cursors.db'}`
	requestsShared = `redpanda: {seed_brokers: ['${BROKERS}'], topic: checkpoints}`
)

// requestsRig is a pipeline whose file names its own address, as the commands need.
type requestsRig struct {
	*commandRig
	address string
}

func newRequestsRig(t *testing.T, rows int, cache, moreHTTP string) requestsRig {
	r := requestsRig{newCommandRig(t, rows, commandPipeline{}), harness.FreeAddr(t)}
	r.path = harness.WriteFile(t, "pipeline.yaml", fmt.Sprintf(`
http: {address: '%s', %s}
input:
  servicenow_table:
    url: ${URL}
    auth: {username: kafka, password: '${PASSWORD}'}
    tables: [{name: incident, deletes: tombstone}]
    page_size: 20
    poll_interval: 1s
    checkpoint_cache: cursors
output: {kafka_franz: {seed_brokers: ['${BROKERS}'], %s, %s}}
cache_resources: [{label: cursors, %s}]
`, r.address, moreHTTP, verifyKeyed, verifyHeaders, cache))
	r.kafka.CreateTopic(t, verifyTopic, 1)
	return r
}

func (r requestsRig) start(command string, flags ...string) *harness.Process {
	p := harness.Start(r.t, harness.Command{Args: append([]string{command, r.path}, flags...), Env: r.env})
	p.HTTPAddr = r.address
	return p
}

func (r requestsRig) ask(code int, command string, flags ...string) harness.Result {
	r.t.Helper()
	return r.expect(code, append([]string{command, r.path, "--table", "incident"}, flags...)...)
}

var storedResend = regexp.MustCompile(`resend (\w{26}) is stored`)

// resent returns the keys that a resend has sent, and whether each was a tombstone.
func (r requestsRig) resent(output string) map[string]bool {
	id, keys := storedResend.FindStringSubmatch(output)[1], map[string]bool{}
	for _, record := range r.kafka.ReadAll(r.t, verifyTopic) {
		for _, header := range record.Headers {
			if header.Key == "servicenow_resend_id" && string(header.Value) == id {
				keys[string(record.Key)] = record.Value == nil
			}
		}
	}
	return keys
}

func TestAResendSurvivesAKill(t *testing.T) {
	for name, cache := range map[string]string{"bolt": requestsBolt, "shared": requestsShared} {
		t.Run(name, func(t *testing.T) {
			const rows = 300
			r := newRequestsRig(t, rows, cache, "")
			reader := r.start("run")
			reader.WaitForLog("backfill complete")
			// The instance holds back every page of the resend but the first few.
			var pages atomic.Int32
			r.instance.SetFaults(func(req fake.Request) (fault fake.Fault) {
				if strings.HasSuffix(req.Query, "ORDERBYsys_id") && !strings.Contains(req.Query, "sys_updated_on") && req.Limit > 10 && pages.Add(1) > 4 {
					fault.Delay = time.Hour
				}
				return fault
			})
			waiting := r.start("resend", "--table", "incident", "--wait")
			r.kafka.WaitForRecords(t, verifyTopic, rows+1)
			reader.Kill()
			require.Less(t, r.kafka.Count(t, verifyTopic), 2*rows)

			r.instance.SetFaults(nil)
			r.start("run")
			require.Zero(t, waiting.Wait())
			assert.Len(t, r.resent(waiting.Stdout()), rows)
			assert.Contains(t, waiting.Stdout(), "done. Rows sent: 300.")
			assert.NotContains(t, waiting.Output(), "\x1b")
		})
	}
}

func TestAPauseOutlastsAKillAndResumeLosesNothing(t *testing.T) {
	for name, cache := range map[string]string{"bolt": requestsBolt, "shared": requestsShared} {
		t.Run(name, func(t *testing.T) {
			r := newRequestsRig(t, 5, cache, "")
			reader := r.start("run")
			reader.WaitForLog("backfill complete")
			r.ask(0, "pause")
			reader.WaitForLog("paused until")
			reader.Kill()

			r.instance.ResetJournal()
			r.instance.Delete("incident", r.ids[0])
			r.instance.Delete("incident", r.ids[1], fake.Unaudited())
			inserted := r.instance.Insert("incident", nil)
			stored := r.ask(0, "resend", "--id", r.ids[1]+","+r.ids[2]).Stdout
			assert.Contains(t, stored, "at the next start")
			assert.Contains(t, stored, "waits for `snconnect resume`")
			reader = r.start("run")
			reader.WaitReady()
			reader.WaitUntil("the metric", func() bool {
				status, metrics := reader.Get("/metrics")
				return status == http.StatusOK && regexp.MustCompile(`servicenow_table_paused\{.*\} 1`).MatchString(metrics)
			})
			cancelled := r.ask(3, "resend", "--wait")
			assert.Contains(t, cancelled.Stderr, "the table is paused")
			r.ask(0, "resend", "--cancel", "--id", storedResend.FindStringSubmatch(cancelled.Stdout)[1])
			assert.Empty(t, r.instance.Requests())

			assert.Contains(t, r.ask(0, "resume").Stdout, "resumed")
			reader.WaitUntil("the topic to be equal", func() bool {
				latest := harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic))
				return len(latest) == 4 && latest[inserted] != ""
			})
			assert.Equal(t, map[string]bool{r.ids[1]: true, r.ids[2]: false}, r.resent(stored))
			assert.Empty(t, r.resent(cancelled.Stdout))
		})
	}
}

func TestRequestsPassBasicAuthAndNeedTheToken(t *testing.T) {
	hash := sha256.Sum256([]byte("open sesame"))
	r := newRequestsRig(t, 5, requestsBolt, fmt.Sprintf("root_path: /ops, basic_auth: {enabled: true, username: ops, password_hash: '%s'}",
		base64.StdEncoding.EncodeToString(hash[:])))
	r.env["SNCONNECT_CONTROL_TOKEN"] = "right"
	r.start("run").WaitForLog("backfill complete")

	assert.Contains(t, r.ask(1, "pause").Stderr, "set SNCONNECT_HTTP_PASSWORD")
	r.env["SNCONNECT_HTTP_PASSWORD"], r.env["SNCONNECT_CONTROL_TOKEN"] = "open sesame", "wrong"
	assert.Contains(t, r.ask(1, "pause").Stderr, "SNCONNECT_CONTROL_TOKEN")
	r.env["SNCONNECT_CONTROL_TOKEN"] = "right"
	assert.Contains(t, r.ask(1, "resend", "--query", "nubmer=1", "--wait").Stderr, "nubmer, which does not exist")
}

func TestARequestThatCannotBeMeantIsRefusedBeforeItIsStored(t *testing.T) {
	r := newRequestsRig(t, 1, requestsBolt, "")
	for want, flags := range map[string][]string{
		"ambiguous":                   {"--since", "01/02/2026"},
		"must be later than since":    {"--since", "2026-02-01", "--until", "2026-01-01"},
		"URL-encoded":                 {"--query", "active%3Dtrue%5Epriority%3D1"},
		"--query number=INC0010001":   {"--id", "INC0010001"},
		"an --id is empty":            {"--id", ""},
		"would send every row":        {"--since", ""},
		"given twice":                 {"--query", "active=true", "--query", "priority=1"},
		"contains ^":                  {"--id", "a^ORactive=true"},
		"--cancel goes only with":     {"--cancel", "--query", "active=true"},
		"only rows that are named by": {"--delete-missing"},
	} {
		assert.Contains(t, r.ask(2, "resend", flags...).Stderr, want)
	}
	assert.Contains(t, r.expect(2, "pause", r.path, "--table", "incidents").Stderr, "it has incident")
	assert.Contains(t, r.expect(2, "resume", r.path).Stderr, "--table")
	assert.Contains(t, r.expect(1, "resume", r.path, "--reject-held").Stderr, "no running snconnect")
	assert.NoFileExists(t, r.env["STATE"]+"/cursors.db")
}
