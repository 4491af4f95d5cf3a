//go:build contract

package contract

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// bench is a fake instance that holds other people's records, behind a gateway that can garble what the fake has no switch for.
type bench struct {
	*fake.Instance
	onRequest  func(*http.Request)
	onResponse func(*http.Response)
	// interrupt is Ctrl-C.
	interrupt func()
}

func (b *bench) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	b.onRequest(r)
	resp, err := b.Transport().RoundTrip(r)
	if err == nil {
		b.onResponse(resp)
	}
	return resp, err
}

type sabotage func(*bench)

func setting(change func(*fake.Settings)) sabotage { return func(b *bench) { b.Set(change) } }

func files(s fake.AttachmentSettings) sabotage {
	return setting(func(all *fake.Settings) { all.Attachments = s })
}

func access(table string, a fake.Access) sabotage {
	return func(b *bench) { b.SetAccess(table, func(current *fake.Access) { *current = a }) }
}

func fault(match func(fake.Request) bool, f fake.Fault) sabotage {
	return func(b *bench) { b.SetFaults(fake.When(match, func(fake.Request) fake.Fault { return f })) }
}

func rewrite(from, to string) sabotage {
	return func(b *bench) {
		b.onRequest = func(r *http.Request) { r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, from, to) }
	}
}

func restatus(method string, from, to int) sabotage {
	return func(b *bench) {
		b.onResponse = func(resp *http.Response) {
			if resp.Request.Method == method && resp.StatusCode == from {
				resp.StatusCode = to
			}
		}
	}
}

// sabotages maps the assumptions that must then fail, separated by spaces, to a way of making them false.
var sabotages = map[string]sabotage{
	"utc-literals":                    setting(func(s *fake.Settings) { s.LiteralsInUserZone, s.UserZone = true, time.FixedZone("", 3600) }),
	"count no-match attachment-count": setting(func(s *fake.Settings) { s.OmitTotal = true }),
	"unknown-term":                    setting(func(s *fake.Settings) { s.InvalidQueryNoRows = true }),
	"gzip":                            setting(func(s *fake.Settings) { s.NoGzip = true }),
	"chosen-id repeated-id":           setting(func(s *fake.Settings) { s.IgnoreClientIDs = true }),
	"collision-status":                setting(func(s *fake.Settings) { s.CollisionAs409 = true }),
	"idle-update":                     setting(func(s *fake.Settings) { s.StampUnchangedWrites = true }),
	"unknown-field":                   setting(func(s *fake.Settings) { s.RejectUnknownFields = true }),
	"long-text":                       setting(func(s *fake.Settings) { s.KeepLongStrings = true }),
	"read-after-write":                setting(func(s *fake.Settings) { s.ReplicaLag = 3 * time.Second }),
	"batch-whole":                     setting(func(s *fake.Settings) { s.BatchItemLimit = 5 }),
	"batch-order":                     setting(func(s *fake.Settings) { s.ShuffleBatchRuns = true }),

	"id-ranges tail tail-up-to tail-in-blocks": access("incident", fake.Access{NoRangeFields: []string{"sys_id"}, QueryDenial: fake.TermDropped}),
	"two-sort-keys":                       access("incident", fake.Access{NoRangeFields: []string{stamp}, QueryDenial: fake.OrderIgnored}),
	"equality":                            access("incident", fake.Access{NoMatchFields: []string{"correlation_id"}, QueryDenial: fake.TermDropped}),
	"id-list":                             access("incident", fake.Access{NoMatchFields: []string{"sys_id"}, QueryDenial: fake.TermDropped}),
	"empty-dates":                         access("incident", fake.Access{NoRangeFields: []string{"work_start"}}),
	"fields stamp-moves":                  access("incident", fake.Access{HiddenFields: []string{"sys_mod_count"}}),
	"create clear":                        access("incident", fake.Access{BeforeWrite: func(_ fake.Attempt, r fake.Row) { r[group] += "!" }}),
	"patch put stored-values":             access("incident", fake.Access{ProtectedFields: []string{"order"}}),
	"references dot-walks names-on-write": access("incident", fake.Access{ProtectedFields: []string{"parent"}}),
	"clear-choice":                        access("incident", fake.Access{BeforeWrite: func(_ fake.Attempt, r fake.Row) { r["contact_type"] = "phone" }}),
	"class-tree":                          access("sys_db_object", fake.Access{Denied: true}),
	"dictionary":                          access("sys_dictionary", fake.Access{DeniedAsEmpty: true}),
	"delete-audit":                        access("sys_audit_delete", fake.Access{DeniedAsEmpty: true}),
	"journal":                             access("sys_journal_field", fake.Access{Denied: true}),
	"batch":                               fault(fake.Request.IsBatch, fake.Fault{Kind: fake.EmptyObject}),
	"long-url":                            fault(func(r fake.Request) bool { return len(r.Query) > 4096 }, fake.Fault{Kind: fake.NullBody}),

	"upload download":             files(fake.AttachmentSettings{CutUploads: 1}),
	"upload-hash download-header": files(fake.AttachmentSettings{NoHash: true, NoMetadataHeader: true}),
	"upload-repeat":               files(fake.AttachmentSettings{RepeatIgnored: true}),
	"upload-missing":              restatus(http.MethodPost, http.StatusNotFound, http.StatusBadRequest),
	"attachment-list":             rewrite("%5Efile_name", "%5Eignored"),
	"attachment-delete":           access("sys_attachment", fake.Access{WriteACL: func(a fake.Attempt) bool { return a.Operation != "delete" }}),

	"or-precedence":    rewrite("%5EORcorrelation", "%5ENQcorrelation"),
	"letter-case":      rewrite("SNCONNECT", "other"),
	"newest-first":     rewrite("ORDERBYDESC", "ORDERBY"),
	"write-echo":       rewrite("sysparm_fields", "ignored"),
	"limit-and-offset": rewrite("sysparm_offset", "ignored"),
	"display-values":   rewrite("display_value=all", "display_value=true"),
	"unknown-table":    restatus(http.MethodGet, http.StatusBadRequest, http.StatusForbidden),
	"missing-record":   restatus(http.MethodGet, http.StatusNotFound, http.StatusForbidden),
	"update-missing":   restatus(http.MethodPut, http.StatusNotFound, http.StatusOK),
	"delete":           restatus(http.MethodDelete, http.StatusNoContent, http.StatusOK),
	"clock": func(b *bench) {
		b.onResponse = func(resp *http.Response) {
			resp.Header.Set("Date", time.Now().Add(time.Minute).UTC().Format(http.TimeFormat))
		}
	},
}

// examineBench also asserts that the run left the table exactly as it found it, and no CI or open alert that it does not own up to.
func examineBench(t *testing.T, limit time.Duration, spoil sabotage) (verdicts map[string]verdict, err error) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		b := &bench{fake.New(fake.Options{History: time.Minute}), func(*http.Request) {}, func(*http.Response) {}, cancel}
		others := b.Seed("incident", fake.Seeding{Rows: 20})
		others = append(others, b.Seed("cmdb_ci_linux_server", fake.Seeding{Rows: 3})...)
		before, cisBefore := b.Rows("incident"), b.Rows("cmdb_ci")
		b.DefineHRFeed()
		spoil(b)
		address, _ := servicenow.ParseURL(fake.URL)
		client, failure := servicenow.New(servicenow.Config{URL: address, Transport: b, Auth: servicenow.Auth{
			Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password},
		}})
		require.NoError(t, failure)
		var findings []finding
		s := newSample(client, "incident")
		s.staging = fakeStaging
		findings, err = examine(ctx, s)
		verdicts = map[string]verdict{}
		for _, f := range findings {
			verdicts[f.name] = f.verdict
		}
		assert.Equal(t, before, b.Rows("incident"))
		if err == nil || !strings.Contains(err.Error(), "left in cmdb_ci") {
			assert.Equal(t, cisBefore, b.Rows("cmdb_ci"))
		}
		for _, alert := range b.Rows("em_alert") {
			assert.Equal(t, "Closed", alert["state"])
		}
		assert.False(t, slices.ContainsFunc(b.Requests(), func(r fake.Request) bool { return slices.Contains(others, r.ID) }))
	})
	return verdicts, err
}

func TestEveryCheckCanFail(t *testing.T) {
	var covered []string
	for names, spoil := range sabotages {
		verdicts, err := examineBench(t, time.Hour, spoil)
		assert.NoError(t, err, names)
		for name := range strings.FieldsSeq(names) {
			assert.Contains(t, []verdict{broken, unavailable, differs}, verdicts[name], name)
			covered = append(covered, name)
		}
	}
	for _, a := range assumptions {
		assert.Contains(t, covered, a.name)
	}
}

func TestBehaviourThatIsHandledEitherWayBreaksNothing(t *testing.T) {
	verdicts, err := examineBench(t, time.Hour, setting(func(s *fake.Settings) {
		s.UserZone, s.ClockOffset, s.DisplayLayout = time.FixedZone("", -7*3600), 10*time.Minute, "02/01/2006 15:04"
		s.InvalidQueryNoRows, s.CollisionAs409, s.NoGzip, s.OmitUncountedTotal, s.JournalUnderBase = true, true, true, true, true
		s.ShuffleBatchAnswers, s.StampUnchangedWrites, s.SpuriousUnauthorized, s.Latency.PerRequest = true, true, 17, 400*time.Millisecond
	}))
	require.NoError(t, err)
	for _, a := range assumptions {
		assert.Contains(t, []verdict{held, differs}, verdicts[a.name], a.name)
	}
}

func TestRunThatIsCutShortStillCleansUp(t *testing.T) {
	verdicts, err := examineBench(t, 2*time.Second, func(*bench) {})
	require.NoError(t, err)
	assert.Equal(t, unknown, verdicts["batch"])

	_, err = examineBench(t, time.Hour, func(b *bench) {
		b.Set(func(s *fake.Settings) { s.IgnoreClientIDs = true })
		b.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Reset, AfterCommit: true}))
	})
	assert.ErrorContains(t, err, "cannot make and read back")
}

func TestNoCIOrOpenAlertOutlastsARunThatGoesWrong(t *testing.T) {
	commitsCIs := func(r fake.Request) bool { return strings.HasSuffix(r.Path, "/enhanced") }
	deletesCI := func(r fake.Request) bool { return r.Method == http.MethodDelete && r.Table == "cmdb_ci_linux_server" }
	raisesAlert := func(r fake.Request) bool { return strings.Contains(string(r.Body), `"severity":"5"`) }
	lost := fake.Fault{Kind: fake.Reset, AfterCommit: true}
	interruptAt := func(match func(fake.Request) bool) sabotage {
		return func(b *bench) {
			b.SetFaults(fake.When(match, func(fake.Request) fake.Fault { b.interrupt(); return lost }))
		}
	}
	for name, spoil := range map[string]sabotage{
		"a commit's answer is lost": fault(commitsCIs, lost),
		"Ctrl-C in a commit":        interruptAt(commitsCIs),
		"Ctrl-C before a clear":     interruptAt(raisesAlert),
		"a delete fails once":       func(b *bench) { b.SetFaults(fake.When(deletesCI, fake.Next(1, fake.Fault{Kind: fake.BadGateway}))) },
		"the user has no right to CIs": func(b *bench) {
			b.Set(func(s *fake.Settings) { s.Identify.DeniedAs = http.StatusForbidden })
			access("cmdb_ci_linux_server", fake.Access{Denied: true})(b)
		},
		"the search is ignored": rewrite("nameSTARTSWITH", "ignoredSTARTSWITH"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := examineBench(t, time.Hour, spoil)
			assert.NoError(t, err)
		})
	}

	verdicts, err := examineBench(t, time.Hour,
		access("cmdb_ci_linux_server", fake.Access{WriteACL: func(a fake.Attempt) bool { return a.Operation != "delete" }}))
	assert.ErrorContains(t, err, "records may be left in cmdb_ci_linux_server; delete those with nameSTARTSWITHsnconnect-contract-")
	assert.Equal(t, held, verdicts["ci-repeat"])
}
