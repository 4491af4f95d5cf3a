package fake

import (
	"bytes"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// answer is a response, with the way in which its delivery goes wrong, if it does.
type answer struct {
	status   int
	header   http.Header
	body     []byte
	delivery FaultKind // empty, Timeout, Reset, StalledBody or ResetMidBody

	isFile         bool // an attachment's content, which is neither reworded nor compressed
	bytesPerSecond int  // 0 is no limit
}

func typedAnswer(status int, contentType string, body []byte) *answer {
	a := emptyAnswer(status)
	a.header["Content-Type"], a.body = []string{contentType}, body
	return a
}

func emptyAnswer(status int) *answer { return &answer{status: status, header: http.Header{}} }

func jsonAnswer(status int, body []byte) *answer {
	return typedAnswer(status, "application/json;charset=UTF-8", body)
}

func htmlAnswer(status int, heading, rest string) *answer {
	return typedAnswer(status, "text/html",
		[]byte("<html><head><title>"+heading+"</title></head><body><h1>"+heading+"</h1>"+rest+"</body></html>"))
}

func appendError(out []byte, message, detail string) []byte {
	out = append(appendString(append(out, `"error":{"message":`...), message), `,"detail":`...)
	if detail == "" {
		out = append(out, "null"...)
	} else {
		out = appendString(out, detail)
	}
	return append(out, `},"status":"failure"}`...)
}

func failure(status int, message, detail string) *answer {
	return jsonAnswer(status, appendError([]byte("{"), message, detail))
}

func notFound() *answer {
	return failure(http.StatusNotFound, "No Record found", "Record doesn't exist or ACL restricts the record retrieval")
}

func unauthorized() *answer {
	a := failure(http.StatusUnauthorized, "User is not authenticated", "Required to provide Auth information")
	a.header.Set("WWW-Authenticate", `Basic realm="Service-now"`)
	return a
}

// otherWords are invented: no translated answer is known.
var otherWords = strings.NewReplacer(
	"No Record found", "Kein Datensatz gefunden",
	"Record doesn't exist or ACL restricts the record retrieval", "Der Datensatz fehlt oder ist nicht lesbar",
	"Operation Failed", "Vorgang fehlgeschlagen",
	"Operation against file", "Der Vorgang in",
	"was aborted by Business Rule", "wurde abgebrochen von der Regel",
	"Business Rule Stack", "Regelstapel",
	"com.glide.sys.TransactionCancelledException: ", "",
	cancelledMessage, "Transaktion abgebrochen: Zeit überschritten",
	"Invalid table", "Ungültige Tabelle",
	"User Not Authorized", "Benutzer nicht berechtigt",
	"User is unauthorized to access table", "Kein Zugriff auf die Tabelle",
	"User is not authenticated", "Benutzer nicht angemeldet",
)

func (s *Settings) reword(a *answer) {
	if s.OtherWords && !a.isFile {
		a.body = []byte(otherWords.Replace(string(a.body)))
	}
}

const (
	minGzipBody   = 1024
	minPooledBody = 64 << 10
)

var (
	largeBuffers sync.Pool
	gzipWriters  = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		return w
	}}
)

// newBuffer returns room for about this many values.
func newBuffer(values int) []byte {
	size := 64 + 40*values
	if size >= minPooledBody {
		if buffer, ok := largeBuffers.Get().(*[]byte); ok {
			return (*buffer)[:0]
		}
	}
	return make([]byte, 0, size)
}

func recycle(buffer []byte) {
	if cap(buffer) >= minPooledBody {
		largeBuffers.Put(&buffer)
	}
}

func (a *answer) compress() {
	var packed bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&packed)
	_, _ = w.Write(a.body) // a bytes.Buffer cannot fail
	_ = w.Close()
	recycle(a.body)
	a.body = packed.Bytes()
	a.header.Set("Content-Encoding", "gzip")
}
