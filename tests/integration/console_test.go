//go:build integration

package integration

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	consoleToken = "the-token"
	markup       = `<img src=x onerror=alert(1)><b>No</b>`

	consoleReader = `
input:
  servicenow_table:
    url: ${URL}
    auth: {username: kafka, password: fake-password}
    checkpoint_cache: cursors
    poll_interval: 500ms
    page_size: 50
    backfill_parallelism: 1
    tables: [{name: incident, fields: [number]}, {name: cmdb_ci}, {name: sys_user}]
output:
  file: {path: '${DIR}/rows'}
  processors:
    - mapping: root = if @table == "incident" { this.number } else { deleted() }
`
	consoleWriter = `
input:
  generate: {count: 3, batch_size: 3, interval: "", mapping: 'root.short_description = uuid_v4()'}
output:
  label: changes
  servicenow_table:
    url: ${URL}
    auth: {username: kafka, password: fake-password}
    table: change_request
    error_output: failures
`
	consoleResources = `
cache_resources: [{label: cursors, bolt: {path: '${DIR}/cursors.db'}}]
output_resources: [{label: failures, file: {path: '${DIR}/failures'}}]
`
)

// consoleRig is the binary, with a reader and a writer on the fake instance, and its console in a browser, behind
// http.basic_auth.
type consoleRig struct {
	*browser
	instance *fake.Instance
	// incidents are the ids of INC0 to INC3, which changed on 1 to 4 January 2020.
	incidents []string
	// refusing makes the instance refuse sys_user, with markup in its reason.
	refusing atomic.Bool
	dir      string
	command  harness.Command
	process  *harness.Process
}

func newConsoleRig(t *testing.T) *consoleRig {
	r := &consoleRig{instance: fake.New(fake.Options{CountersOnly: true}), dir: t.TempDir()}
	for i, number := range []string{"INC0", "INC1", "INC2", "INC3"} {
		changed := fake.At(time.Date(2020, 1, 1+i, 12, 0, 0, 0, time.UTC))
		r.incidents = append(r.incidents, r.instance.Insert("incident", fake.Row{"number": number}, changed))
	}
	r.instance.Seed("sys_user", fake.Seeding{Rows: 1})
	r.instance.Seed("cmdb_ci", fake.Seeding{Rows: 30_000})
	// A page of cmdb_ci, which has some 40 fields, then takes half a second.
	r.instance.Set(func(s *fake.Settings) { s.Latency.PerValue = 250 * time.Microsecond })
	r.instance.SetAccess("change_request", func(a *fake.Access) { a.WriteDenied = true })
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)

	address, hash := harness.FreeAddr(t), sha256.Sum256([]byte("sesame"))
	settings := fmt.Sprintf("http: {address: %q, basic_auth: {enabled: true, username: ops, password_hash: %q}}",
		address, base64.StdEncoding.EncodeToString(hash[:]))
	r.command = harness.Command{
		Env: harness.Env{"URL": server.URL, "DIR": r.dir, "SNCONNECT_CONTROL_TOKEN": consoleToken},
		Args: []string{
			"streams", "-o", harness.WriteFile(t, "main.yaml", settings), "-r", harness.WriteFile(t, "resources.yaml", consoleResources),
			harness.WriteFile(t, "in.yaml", consoleReader), harness.WriteFile(t, "out.yaml", consoleWriter),
		},
	}
	r.process = harness.Start(t, r.command)
	r.process.HTTPAddr = "ops:sesame@" + address
	r.process.WaitUntil("the backfill", func() bool {
		_, report := r.process.Get("/servicenow/status")
		return strings.Contains(report, "backfilling")
	})
	r.browser = openConsole(t, "http://"+r.process.HTTPAddr+"/servicenow/")
	r.hurry()
	return r
}

func (r *consoleRig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if !r.refusing.Load() || !strings.HasSuffix(request.URL.Path, "/sys_user") {
		r.instance.ServeHTTP(w, request)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusForbidden)
	reason := map[string]string{"message": "User Not Authorized", "detail": markup}
	_ = json.NewEncoder(w).Encode(map[string]any{"status": "failure", "error": reason}) // The reader may have gone.
}

// lines returns those that an output has written to a file so far.
func (r *consoleRig) lines(file string) []string {
	content, _ := os.ReadFile(filepath.Join(r.dir, file)) // It is made by the first write.
	return strings.FieldsFunc(string(content), func(c rune) bool { return c == '\n' })
}

// expectRows checks which incidents reach the output because of cause.
func (r *consoleRig) expectRows(cause func(), numbers ...string) {
	r.t.Helper()
	before := len(r.lines("rows"))
	cause()
	harness.Eventually(r.t, "the rows", func() bool { return len(r.lines("rows")) >= before+len(numbers) })
	assert.ElementsMatch(r.t, numbers, r.lines("rows")[before:])
}

// confirm presses the dialog's button, and waits for the process to agree.
func (r *consoleRig) confirm() {
	r.t.Helper()
	r.click("#dialog-confirm")
	r.await("dialog", "^$")
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	r := newConsoleRig(t)
	r.await(row("in/sys_user"), "Following")
	r.await(row("in/incident"), "Following")
	r.refusing.Store(true)

	r.checkABackfillsProgress()
	r.checkAParkedTableAndMarkup()
	r.checkPauseAndResumeWithTheToken()
	r.checkEachKindOfResend()
	r.checkCancel()
	r.checkRejectHeld()
	r.resize(phoneWidth)
	r.assertNoSidewaysScroll()
	r.checkLosingTheProcess()
}

func (r *consoleRig) checkABackfillsProgress() {
	r.await(row("in/cmdb_ci"), `Backfilling Backfill \d+% \d+ (s|min) left [1-9][\d,]* of about 30,000 rows`)
	share := func() float64 {
		return evaluate[float64](r.browser, `document.querySelector(%q).value`, row("in/cmdb_ci")+" progress")
	}
	before := share()
	harness.Eventually(r.t, "the bar to move", func() bool { return share() > before })
	assert.Less(r.t, share(), 1.0)
	harness.Eventually(r.t, "a plot of the rate", func() bool {
		return evaluate[float64](r.browser, `document.querySelector(%q).getBBox().width`, row("in/cmdb_ci")+" [data-part=ratePlot]") > 0
	})
}

func (r *consoleRig) checkAParkedTableAndMarkup() {
	r.await(row("in/sys_user"), "Parked")
	assert.Equal(r.t, "in/sys_user", r.texts(".alias")[0])
	assert.Regexp(r.t, `^Table in/sys_user Stopped until this is mended For \d+ s, since .* UTC .*`+regexp.QuoteMeta(markup),
		r.texts(".trouble")[0])
	r.click(row("in/sys_user") + " summary")
	assert.Contains(r.t, r.text(row("in/sys_user")), markup)
	assert.Zero(r.t, evaluate[int](r.browser, `document.querySelectorAll('main img, main b').length`))
}

func (r *consoleRig) checkPauseAndResumeWithTheToken() {
	r.click(button("Pause in/incident"))
	r.await("dialog", `^Pause in/incident\? Nothing is read from this table until it is resumed`)
	r.press(kb.Escape)
	assert.Equal(r.t, "Pause in/incident", r.focused(), "the focus goes back")

	// From here on, by keyboard alone.
	r.press(kb.Enter + kb.Tab + kb.Enter)
	r.await("#token-field", "Control token")
	r.press("wrong" + kb.Enter)
	r.await("#dialog-refusal", "^Refused: .*(?i:token)")
	assert.Contains(r.t, r.text(row("in/incident")), "Following")
	r.press(consoleToken + kb.Enter)
	r.await(row("in/incident"), "Paused")
	r.await("dialog", "^$")
	assert.Equal(r.t, "Resume in/incident", r.focused())

	r.expectRows(func() {
		r.instance.Insert("incident", fake.Row{"number": "INC4"})
		r.press(kb.Enter)
		r.await("dialog", `^Resume in/incident\?`)
		r.confirm()
	}, "INC4")
	r.await(row("in/incident"), "Following")
}

func (r *consoleRig) checkEachKindOfResend() {
	resend := func(rows string, fill func()) func() {
		return func() {
			r.click(button("Resend in/incident"))
			r.click("[name=rows][value=" + rows + "]")
			fill()
			r.confirm()
		}
	}
	r.expectRows(resend("ids", func() {
		// Sent without ids, this would be a resend of every row.
		r.fill("[name=ids]", " , ")
		r.click("#dialog-confirm")
		r.fill("[name=ids]", r.incidents[0]+", "+r.incidents[3])
		r.await("#dialog-effect", "^The 2 rows named above will be read")
	}), "INC0", "INC3")
	r.expectRows(resend("range", func() {
		r.fill("[name=since]", "02/01/2020"+kb.Enter)
		r.await("#dialog-refusal", "02/01/2020.* is ambiguous")
		r.fill("[name=since]", "2 Jan 2020")
		r.fill("[name=until]", "2020-01-04 00:00")
	}), "INC1", "INC2")
	r.expectRows(resend("query", func() { r.fill("[name=query]", "number=INC2") }), "INC2")
	r.expectRows(resend("all", func() {}), "INC0", "INC1", "INC2", "INC3", "INC4")
}

func (r *consoleRig) checkCancel() {
	r.click(button("Resend in/cmdb_ci"))
	r.confirm()
	r.await(row("in/cmdb_ci"), `Resend \d+%`)
	r.click(button("Cancel the resend of in/cmdb_ci") + ":not([hidden])")
	r.confirm()
	r.await(row("in/cmdb_ci")+" [data-part=share]", `^Backfill \d+%$`)
}

func (r *consoleRig) checkRejectHeld() {
	r.await("#troubles", "Output out/changes Holding 3 messages")
	require.Empty(r.t, r.lines("failures"))
	r.click(".reject:not([hidden])")
	r.await("dialog", "now 3 messages, will fail")
	r.confirm()
	r.await("#notice", "^Rejected 3 messages")
	harness.Eventually(r.t, "three failures", func() bool { return len(r.lines("failures")) == 3 })
	r.await("#verdict", "^1 problem$")
}

func (r *consoleRig) checkLosingTheProcess() {
	r.process.Kill()
	r.await("#lost", "does not answer.* figures below are stale")
	assert.Equal(r.t, "No contact", r.text("#contact"))
	assert.Contains(r.t, r.texts(".alias"), "in/incident", "the last figures stay")
	r.click(button("Pause in/incident"))
	r.click("#dialog-confirm")
	r.await("#dialog-refusal", "did not answer")
	r.press(kb.Escape)

	r.refusing.Store(false)
	harness.Start(r.t, r.command)
	r.await(row("in/sys_user"), "Following")
	assert.Empty(r.t, r.text("#lost"))
	assert.Equal(r.t, "Live", r.text("#contact"))
}
