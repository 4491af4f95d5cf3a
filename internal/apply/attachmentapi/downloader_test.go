package attachmentapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/fake"
)

const maxSize = 5000

func (r *rig) attach(content, contentType string) string {
	return r.In.Attach("incident", r.incident, "a", []byte(content), fake.Row{"content_type": contentType})
}

// download gives up after two hours. held is the last reason for waiting.
func (r *rig) download(id string) (content string, held, err error) {
	r.Started()
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Hour)
	defer cancel()
	if r.downloader == nil {
		r.downloader = &attachmentapi.Downloader{Client: r.Client, MaxSize: maxSize, Patience: 15 * time.Second}
	}
	_, bytes, err := r.downloader.Download(ctx, id, func(reason error) { held = reason })
	return string(bytes), held, err
}

func (r *rig) requireDownload(id, want string) (held error) {
	got, held, err := r.download(id)
	require.NoError(r, err)
	require.Equal(r, want, got)
	return held
}

func TestAnyContentIsAFileAndNoBadAnswerIs(t *testing.T) {
	const loginPage = `<html><head><title>Log in</title></head><body><h1>Log in</h1><form action="login.do" method="post"></form></body></html>`
	for _, s := range []settings{{}, {NoHash: true, ContentLength: true}, {NoMetadataHeader: true}, {NoHash: true, NoMetadataHeader: true}} {
		run(t, fmt.Sprint(s.NoHash, s.NoMetadataHeader), s, func(r *rig) {
			files := map[string]string{
				"text/html": "<html>" + strings.Repeat("x", len(loginPage)-len("<html>")), "application/xml": `<?xml version="1.0"?><a/>`,
				"application/json": `{"error":{"message":"login.do"},"status":"failure"}`, "application/gzip": "\x1f\x8b\x00\xff and more", "text/plain": "",
			}
			if !s.NoHash || !s.NoMetadataHeader {
				files["text/html; charset=utf-8"] = loginPage
			}
			for contentType, content := range files {
				id := r.attach(content, contentType)
				assert.NoError(r, r.requireDownload(id, content))
				for _, fault := range fake.ReadFaults() {
					r.In.SetFaults(fake.When(fake.Request.IsDownload, fake.Next(2, fault)))
					_ = r.requireDownload(id, content)
				}
			}
		})
	}
}

func TestACutBodyIsFetchedAgain(t *testing.T) {
	run(t, "cut", settings{CutDownloads: 2, NoHash: true}, func(r *rig) {
		id := r.attach("<a>1234</a>", "text/xml")
		assert.NoError(r, r.requireDownload(id, "<a>1234</a>"))
		assert.ErrorContains(r, r.requireDownload(id, "<a>1234</a>"), "5 bytes where the instance states 11")
	})
	for name, s := range map[string]settings{
		"not whole":       {WholeAfter: 10 * time.Second},
		"no size as yet":  {WholeAfter: 10 * time.Second, SizeWhenWhole: true},
		"not yet scanned": {ScanTakes: 10 * time.Second, PendingRefused: true},
	} {
		run(t, name, s, func(r *rig) { assert.Error(r, r.requireDownload(r.attach("1234", "text/plain"), "1234")) })
	}
	run(t, "never scanned", settings{ScanTakes: -1}, func(r *rig) {
		assert.NoError(r, r.requireDownload(r.attach("1234", "text/plain"), "1234"))
	})
}

func TestAFileThatCannotBeHadIsRejected(t *testing.T) {
	file := func(size int, values fake.Row) func(*rig) string {
		return func(r *rig) string {
			return r.In.Attach("incident", r.incident, "a", []byte(strings.Repeat("x", size)), values)
		}
	}
	for name, c := range map[string]struct {
		settings
		id    func(*rig) string
		class apply.Class
	}{
		"gone":           {settings{}, func(*rig) string { return "gone" }, apply.ClassNotFound},
		"no id":          {settings{}, func(*rig) string { return "../table/sys_user" }, apply.ClassInvalid},
		"infected":       {settings{Infected: "xx", WithheldStatus: http.StatusOK}, file(4, nil), attachmentapi.ClassWithheld},
		"refused":        {settings{ScanTakes: -1, PendingRefused: true}, file(4, nil), attachmentapi.ClassWithheld},
		"large":          {settings{}, file(maxSize+1, nil), attachmentapi.ClassTooLarge},
		"large, unsized": {settings{}, file(maxSize+1, fake.Row{"size_bytes": ""}), attachmentapi.ClassTooLarge},
		"huge, unsized":  {settings{}, file(2<<20, fake.Row{"size_bytes": ""}), attachmentapi.ClassTooLarge},
		"XML, always cut": {settings{CutDownloads: 1, NoMetadataHeader: true}, func(r *rig) string { return r.attach("<a>1</a>", "text/xml") },
			attachmentapi.ClassDamaged},
		"another hash": {settings{}, file(4, fake.Row{"hash": "00"}), attachmentapi.ClassDamaged},
		"always cut":   {settings{CutDownloads: 1}, file(4, nil), attachmentapi.ClassDamaged},
	} {
		run(t, name, c.settings, func(r *rig) {
			began := time.Now()
			_, _, err := r.download(c.id(r))
			assert.Equal(r, c.class, classOf(err), err)
			assert.Less(r, time.Since(began), time.Minute)
		})
	}
}

func TestADownloadHoldsThroughAnOutage(t *testing.T) {
	onDownloads := func(kind fake.FaultKind) func(*fake.Instance) {
		return func(in *fake.Instance) {
			in.SetFaults(fake.When(fake.Request.IsDownload, fake.Sometimes(1, 1, fake.Fault{Kind: kind})))
		}
	}
	for reason, begin := range map[string]func(*fake.Instance){
		"may not access": func(in *fake.Instance) { in.Set(func(s *fake.Settings) { s.RoleRevoked = true }) },
		"HTTP 403":       func(in *fake.Instance) { in.Set(func(s *fake.Settings) { s.RoleRevoked, s.OtherWords = true, true }) },
		"credentials":    func(in *fake.Instance) { in.Set(func(s *fake.Settings) { s.Password = "changed" }) },
		"lost a role":    func(in *fake.Instance) { in.HideWhere(attachmentapi.Table, func(*fake.Record) bool { return true }) },
		"hibernating":    onDownloads(fake.Hibernating),
		"a web page":     onDownloads(fake.LoginPage),
		"HTTP 503":       onDownloads(fake.Unavailable),
		"timed out":      onDownloads(fake.StalledBody),
	} {
		run(t, reason, settings{}, func(r *rig) {
			id := r.attach("1234", "text/plain")
			assert.NoError(r, r.requireDownload(r.attach("another", "text/plain"), "another"))
			begin(r.In)
			time.AfterFunc(time.Hour, func() {
				r.In.SetFaults(nil)
				r.In.HideWhere(attachmentapi.Table, nil)
				r.In.Set(func(s *fake.Settings) { s.RoleRevoked, s.Password = false, fake.Password })
			})
			assert.ErrorContains(r, r.requireDownload(id, "1234"), reason)
		})
	}
}

func TestAFileThatAloneKeepsFailingIsRejected(t *testing.T) {
	for _, kind := range []fake.FaultKind{fake.ServerError, fake.Cancelled500, fake.ResetMidBody, fake.StalledBody, fake.LoginPage} {
		run(t, string(kind), settings{}, func(r *rig) {
			bad := r.attach("1234", "text/plain")
			isBad := func(req fake.Request) bool { return req.IsDownload() && req.ID == bad }
			r.In.SetFaults(fake.When(isBad, fake.Sometimes(1, 1, fake.Fault{Kind: kind})))
			_, _, err := r.download(bad)
			require.ErrorIs(r, err, context.DeadlineExceeded, "nothing shows yet that other files come")

			assert.NoError(r, r.requireDownload(r.attach("good", "text/plain"), "good"))
			_, _, err = r.download(bad)
			assert.Equal(r, attachmentapi.ClassDamaged, classOf(err), err)
		})
	}
	for _, path := range []string{"", "/file"} {
		run(t, "refused in the words for a lost role"+path, settings{}, func(r *rig) {
			bad := r.attach("1234", "text/plain")
			r.Transport = forbidding{r.Transport, bad + path}
			assert.NoError(r, r.requireDownload(r.attach("good", "text/plain"), "good"))
			_, _, err := r.download(bad)
			assert.Equal(r, attachmentapi.ClassWithheld, classOf(err), err)
		})
	}
}

func TestAMissingFileIsNoLostRole(t *testing.T) {
	run(t, "", settings{}, func(r *rig) {
		earlier, hidden := r.attach("good", "text/plain"), r.attach("1234", "text/plain")
		assert.NoError(r, r.requireDownload(earlier, "good"))
		r.In.Hide(attachmentapi.Table, hidden)
		_, _, err := r.download(hidden)
		assert.Equal(r, apply.ClassNotFound, classOf(err), err)

		r.In.Hide(attachmentapi.Table, earlier)
		_, _, err = r.download("gone")
		assert.Equal(r, apply.ClassNotFound, classOf(err), err)
	})
}

// forbidding answers for the paths with one ending as if the user had lost a role.
type forbidding struct {
	next   http.RoundTripper
	ending string
}

func (f forbidding) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.HasSuffix(req.URL.Path, f.ending) {
		return f.next.RoundTrip(req)
	}
	answer := httptest.NewRecorder()
	http.Error(answer, `{"error":{"message":"User Not Authorized"},"status":"failure"}`, http.StatusForbidden)
	return answer.Result(), nil
}

func classOf(err error) apply.Class {
	if rejection, rejected := errors.AsType[*apply.Rejection](err); rejected {
		return rejection.Class
	}
	return ""
}

func TestASlowDownloadIsNotCut(t *testing.T) {
	run(t, "", settings{BytesPerSecond: 10}, func(r *rig) {
		content, began := strings.Repeat("x", maxSize), time.Now()
		assert.NoError(r, r.requireDownload(r.attach(content, "text/plain"), content))
		assert.Greater(r, time.Since(began), 5*r.Client.Timeout())
	})
}

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"report.pdf": "report.pdf", "résumé 1.tar.gz": "résumé_1.tar.gz", "../../etc/passwd": "_._._etc_passwd", `..\a`: "_._a",
		"..": "_", "": "_", "a\x00b\n": "a_b_", "CON": "_CON", "nul.txt": "_nul.txt", "com1.a.b": "_com1.a.b", "c:a. ": "c_a._", "a.": "a",
		"-rf": "_-rf", ".bashrc": "_.bashrc", "$(x)`y`": "__x__y_", "a\u202egpj.exe": "a_gpj.exe", "\xff": "_",
		"a" + strings.Repeat("é", 500) + ".txt": "a" + strings.Repeat("é", 89) + ".txt",
	} {
		assert.Equal(t, want, attachmentapi.SafeName(name), name)
	}
}
