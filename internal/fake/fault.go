package fake

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// FaultKind is a way for an answer to go wrong.
type FaultKind string

// The faults. Those up to RowWithoutID keep a status of success.
const (
	NullBody          FaultKind = "null"
	EmptyObject       FaultKind = "empty-object"
	BareList          FaultKind = "bare-list"
	EmptyBody         FaultKind = "empty-body"
	CutJSON           FaultKind = "cut-json"
	Garbled           FaultKind = "garbled"
	CancelledInResult FaultKind = "cancelled-in-result" // half the rows, then a string, with an error beside result
	StringInResult    FaultKind = "string-in-result"    // the error's text before the rows, and no error member
	CancelledCut      FaultKind = "cancelled-cut"       // cut JSON with the error run into it
	CancelledOnly     FaultKind = "cancelled-only"      // 200 with nothing but the error
	StalledBody       FaultKind = "stalled-body"        // half the body, then silence until the client gives up
	ResetMidBody      FaultKind = "reset-mid-body"
	RowWithoutID      FaultKind = "row-without-id"
	Cancelled500      FaultKind = "cancelled-500"
	Hibernating       FaultKind = "hibernating"  // HTML with 200
	LoginPage         FaultKind = "login-page"   // HTML with 200
	BadGateway        FaultKind = "bad-gateway"  // nginx's HTML 502
	Redirect          FaultKind = "redirect"     // 302 to the login page
	Accepted          FaultKind = "accepted"     // an empty 202
	RateLimited       FaultKind = "rate-limited" // 429 with Retry-After
	QueueFull         FaultKind = "queue-full"   // 429 with no Retry-After and no body
	ServerError       FaultKind = "server-error" // 500
	Unavailable       FaultKind = "unavailable"  // 503
	Unauthorized      FaultKind = "unauthorized" // 401 for good credentials
	Timeout           FaultKind = "timeout"      // silence until the client gives up
	Reset             FaultKind = "reset"        // the connection breaks before any answer
)

// Fault is what happens to one request. The zero value is a normal answer.
type Fault struct {
	Kind        FaultKind
	AfterCommit bool          // a write takes effect although its answer goes wrong
	CommitDelay time.Duration // a write becomes visible this long after it ran
	RunsAfter   time.Duration // the request runs this long after its fault was answered, as behind a gateway; not for a batch's item
	Delay       time.Duration // the wait before the request runs
	Lag         time.Duration // a read sees the data of this long ago, up to Options.History
	RetryAfter  time.Duration // for RateLimited; 0 is a second

	// BetweenQueries runs between a list's page query and its count query, and may change rows.
	// With CountFirst the count comes before it and the page after.
	BetweenQueries func()
	CountFirst     bool
}

// ReadFaults returns one of each bad answer that a read can get and a retry can mend.
func ReadFaults() (faults []Fault) {
	for _, kind := range []FaultKind{
		NullBody, EmptyObject, BareList, EmptyBody, CutJSON, Garbled, CancelledInResult, StringInResult, CancelledCut, CancelledOnly,
		StalledBody, ResetMidBody, RowWithoutID, Cancelled500, Hibernating, LoginPage, BadGateway, Redirect, Accepted, RateLimited,
		QueueFull, ServerError, Unavailable, Timeout, Reset,
	} {
		faults = append(faults, Fault{Kind: kind})
	}
	return faults
}

// LostAnswers returns each way in which the answer to a write that took effect can be lost.
func LostAnswers() (faults []Fault) {
	for _, kind := range []FaultKind{Timeout, Reset, ResetMidBody, StalledBody, CutJSON, Garbled, ServerError, BadGateway, Cancelled500} {
		faults = append(faults, Fault{Kind: kind, AfterCommit: true})
	}
	return faults
}

// Hook picks the fault for a request. It sees token requests, batches and each item of a batch too.
// It runs before the request, with the instance unlocked, so it may change rows; and it may run concurrently.
type Hook func(Request) Fault

// SetFaults replaces the instance's hook; nil removes it.
func (in *Instance) SetFaults(hook Hook) {
	defer in.lock()()
	in.hook = hook
}

// Next gives the fault to the next n requests.
func Next(n int, fault Fault) Hook {
	var seen atomic.Int64
	return func(Request) Fault {
		if seen.Add(1) <= int64(n) {
			return fault
		}
		return Fault{}
	}
}

// Sometimes gives one of the faults to each request with the given probability.
func Sometimes(seed uint64, probability float64, faults ...Fault) Hook {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(Request) Fault {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() < probability {
			return faults[random.IntN(len(faults))]
		}
		return Fault{}
	}
}

// When consults hook only for requests that match, as in When(Request.IsWrite, Next(1, fault)).
func When(match func(Request) bool, hook Hook) Hook {
	return func(req Request) Fault {
		if match(req) {
			return hook(req)
		}
		return Fault{}
	}
}

const (
	cancelledMessage = "Transaction cancelled: maximum execution time exceeded"
	cancelledDetail  = cancelledMessage + " Check logs for error trace or enable glide.rest.debug property to verify REST request processing"
)

// spoil turns a good answer into the fault's.
func spoil(a *answer, fault Fault, origin string) *answer {
	if whole := wholeFault(fault, origin); whole != nil {
		return whole
	}
	if a.status == http.StatusNoContent && fault.Kind != RowWithoutID {
		a = jsonAnswer(http.StatusOK, []byte(`{"result":{}}`))
	}
	rows, isList := bytes.CutPrefix(a.body, []byte(`{"result":[`))
	switch fault.Kind {
	case NullBody:
		a.body = []byte("null")
	case EmptyObject:
		a.body = []byte("{}")
	case EmptyBody:
		a.body = nil
	case BareList:
		a.body = []byte("[]")
		if isList {
			a.body = append([]byte("["), rows[:len(rows)-1]...)
		}
	case CutJSON:
		a.body = a.body[:len(a.body)/2]
	case Garbled:
		a.body = append(a.body[:len(a.body)/3], "\x00\xff}<"...)
	case CancelledCut:
		a.body = appendError(append(a.body[:max(len(a.body)-3, 0)], '{'), "com.glide.sys.TransactionCancelledException: "+cancelledMessage, cancelledDetail)
	case CancelledInResult:
		body := []byte(`{"result":[`)
		if isList && len(rows) > len("]}") {
			body = append(a.body[:len(a.body)-len("]}")], ',')
		}
		a.body = appendError(append(body, `""],`...), cancelledMessage, cancelledDetail)
	case StringInResult:
		rest := "]}"
		if isList && len(rows) > len(rest) {
			rest = "," + string(rows)
		}
		a.body = []byte(`{"result":["` + cancelledMessage + `"` + rest)
	case StalledBody, ResetMidBody:
		a.delivery = fault.Kind
	default:
	}
	return a
}

// wholeFault returns the answer for a fault that owes nothing to the good one, or nil.
func wholeFault(fault Fault, origin string) *answer {
	switch fault.Kind {
	case CancelledOnly:
		return failure(http.StatusOK, cancelledMessage, cancelledDetail)
	case Cancelled500:
		return failure(http.StatusInternalServerError, "com.glide.sys.TransactionCancelledException: "+cancelledMessage, cancelledDetail)
	case Hibernating:
		return htmlAnswer(http.StatusOK, "Your instance is hibernating", "<p>Sign in to wake it.</p>")
	case LoginPage:
		return loginPage()
	case BadGateway:
		return htmlAnswer(http.StatusBadGateway, "502 Bad Gateway", "<hr><center>nginx</center>")
	case Redirect:
		a := emptyAnswer(http.StatusFound)
		a.header.Set("Location", origin+"/login.do")
		return a
	case Accepted:
		return emptyAnswer(http.StatusAccepted)
	case RateLimited:
		return rateLimited(cmp.Or(fault.RetryAfter, time.Second))
	case QueueFull:
		return emptyAnswer(http.StatusTooManyRequests)
	case ServerError:
		return failure(http.StatusInternalServerError, "java.lang.NullPointerException", "Check logs for error trace")
	case Unavailable:
		return htmlAnswer(http.StatusServiceUnavailable, "503 Service Unavailable", "")
	case Unauthorized:
		return unauthorized()
	case Timeout, Reset:
		return &answer{header: http.Header{}, delivery: fault.Kind}
	default:
		return nil
	}
}

func loginPage() *answer {
	return htmlAnswer(http.StatusOK, "Log in", `<form action="login.do" method="post"></form>`)
}

func rateLimited(wait time.Duration) *answer {
	a := failure(http.StatusTooManyRequests, "Rate limit exceeded", "Rate limit of requests per hour for Table API exceeded")
	a.header.Set("Retry-After", strconv.Itoa(int((wait+time.Second-1)/time.Second)))
	return a
}
