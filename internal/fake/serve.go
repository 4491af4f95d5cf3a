package fake

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"time"
)

const (
	maxURL  = 8192
	maxBody = 64 << 20
)

// respond takes a request through the load balancer, the session, the login and the API.
func (in *Instance) respond(r *http.Request, origin string) *answer {
	body, tooLarge, err := in.receive(r)
	if err != nil {
		return abandoned()
	}
	req := newRequest(r.Method, r.URL, r.Header, body, origin)
	fault, settings := in.arrive(req)
	var a *answer
	switch {
	case len(r.URL.RequestURI()) > maxURL:
		a = htmlAnswer(http.StatusRequestURITooLong, "414 Request-URI Too Large", "")
	case tooLarge:
		a = htmlAnswer(http.StatusRequestEntityTooLarge, "413 Request Entity Too Large", "")
	default:
		a = in.inSession(r, req, fault, settings)
	}
	settings.reword(a)
	in.depart(req, a)
	// The date is that of the answer, which can be well after the query ran.
	a.header["Date"] = []string{time.Now().Add(settings.ClockOffset).UTC().Format(http.TimeFormat)}
	if len(a.body) >= minGzipBody && !a.isFile && !settings.NoGzip && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		a.compress()
	}
	return a
}

// abandoned is the answer to a client that has gone.
func abandoned() *answer { return wholeFault(Fault{Kind: Reset}, "") }

func (in *Instance) admit(r *http.Request, req *Request, fault Fault, settings *Settings) *answer {
	ctx := r.Context()
	if slots := settings.Latency.Slots; slots > 0 {
		if !in.slots.enter(ctx, slots, nodeQueue) {
			return emptyAnswer(http.StatusTooManyRequests)
		}
		defer in.slots.leave()
	}
	if !sleep(ctx, fault.Delay) {
		return abandoned()
	}
	if fault.RunsAfter > 0 {
		late := *req
		time.AfterFunc(fault.RunsAfter, func() { in.route(context.WithoutCancel(ctx), &late, Fault{}, settings) })
	}
	started := time.Now()
	a := withFault(req, fault, func() *answer {
		a, header := in.checkCaller(r, req)
		if a == nil {
			a = in.route(ctx, req, fault, settings)
		}
		maps.Copy(a.header, header)
		return a
	})
	if cost := settings.Latency.PerRequest + settings.Latency.of(req); !req.IsBatch() && !sleep(ctx, cost-time.Since(started)) {
		return abandoned()
	}
	return a
}

func (l Latency) of(req *Request) time.Duration {
	if req.Events > 0 {
		return time.Duration(req.Events) * l.PerEvent
	}
	if req.IsWrite() && req.IsIdentification() {
		return time.Duration(req.Items) * l.PerWrite
	}
	if req.IsWrite() {
		return l.PerWrite
	}
	cost := time.Duration(req.Values) * l.PerValue
	if l.Unindexed != "" && strings.Contains(req.Query, l.Unindexed) {
		cost += l.PerScan
	}
	return cost
}

// withFault runs a request, unless its fault comes first, and spoils the answer.
func withFault(req *Request, fault Fault, run func() *answer) *answer {
	req.Fault = fault.Kind
	if fault.Kind != "" && !fault.AfterCommit {
		if whole := wholeFault(fault, req.origin); whole != nil {
			return whole
		}
		if req.Method != http.MethodGet {
			return spoil(jsonAnswer(http.StatusOK, []byte(`{"result":{}}`)), fault, req.origin)
		}
	}
	a := run()
	if fault.Kind = req.Fault; fault.Kind != "" {
		return spoil(a, fault, req.origin)
	}
	return a
}

// checkCaller applies the login and the rate limit. It returns any refusal, and headers for the answer either way.
func (in *Instance) checkCaller(r *http.Request, req *Request) (*answer, http.Header) {
	if !strings.HasPrefix(req.Path, "/api/") {
		return nil, nil
	}
	defer in.lock()()
	if refusal := in.authenticate(r, req); refusal != nil {
		return refusal, http.Header{"X-Is-Logged-In": {"false"}}
	}
	switch bearer := strings.HasPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case in.settings.ScopeRestricted && bearer:
		return failure(http.StatusForbidden, "User Not Authorized", "Access to unscoped api is not allowed"), nil
	case in.settings.APIACLDenied:
		return failure(http.StatusForbidden, "User Not Authorized", "Failed API level ACL Validation"), nil
	}
	return in.limitRate()
}

var loggedIn = http.Header{"X-Is-Logged-In": {"true"}, "Server-Timing": {"sem_wait;dur=0, sesh_wait;dur=0"}}

func (in *Instance) route(ctx context.Context, req *Request, fault Fault, settings *Settings) *answer {
	switch {
	case req.IsToken():
		return in.token(req)
	case req.IsBatch() && req.Method == http.MethodPost && !req.InBatch:
		return in.batch(ctx, req, fault, settings)
	case req.api == "attachment":
		return in.attachmentAPI(req, fault)
	case req.api == "import":
		return in.importAPI(req, fault)
	case req.Path == eventsPath:
		return in.eventAPI(req)
	case req.IsIdentification():
		return in.identifyAPI(req, settings)
	case req.Table != "":
		return in.tableAPI(req, fault)
	case strings.HasPrefix(req.Path, "/api/"):
		return failure(http.StatusBadRequest, "Requested URI does not represent any resource", "")
	case req.Path == "/login.do":
		return loginPage()
	}
	return wholeFault(Fault{Kind: Redirect}, req.origin)
}

func (in *Instance) tableAPI(req *Request, fault Fault) *answer {
	defer in.lock()()
	t := in.table(req.Table)
	switch {
	case t == nil:
		return failure(http.StatusBadRequest, "Invalid table "+req.Table, "")
	case t.access.Denied || in.settings.RoleRevoked:
		return failure(http.StatusForbidden, "User Not Authorized", "User is unauthorized to access table: "+req.Table)
	case req.api == "stats":
		return in.aggregate(t, req, fault)
	case req.Method != http.MethodGet:
		return in.write(t, req, fault)
	case req.ID != "":
		return in.getByID(t, req, fault)
	}
	return in.list(t, req, fault)
}
