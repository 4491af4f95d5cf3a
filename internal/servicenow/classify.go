package servicenow

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxQuotedText = 500

	tableDenied        = "the user may not access the table"
	unknownTable       = "the table does not exist"
	unknownTableRemedy = "use its name from System Definition > Tables, not its label"
)

type errorEnvelope struct {
	Error struct {
		Message string `json:"message"`
		Detail  string `json:"detail"`
	} `json:"error"`
	Status string `json:"status"`
}

// Classify returns the failure that an answer stands for, or nil for a 200, 201 or 204 that is not a web page.
// It also serves for the items inside a Batch API answer.
func (c *Client) Classify(resp *Response) *Error {
	failure := classifyStatus(resp)
	if failure != nil {
		c.scrub(failure)
	}
	return failure
}

// FailureInside returns the error that an answer with a status of success holds, or otherwise if it holds none.
func (c *Client) FailureInside(resp *Response, otherwise error) error {
	var envelope errorEnvelope
	if json.Unmarshal(resp.Body, &envelope) != nil || envelope.Error.Message == "" {
		return otherwise
	}
	failure := Malformed("it holds an error")
	failure.Status, failure.Message, failure.Detail = resp.Status, envelope.Error.Message, envelope.Error.Detail
	c.scrub(failure)
	return failure
}

func (c *Client) scrub(failure *Error) {
	failure.unscrubbed = &words{oneLine(failure.Message), oneLine(failure.Detail)}
	failure.Message, failure.Detail = c.Quote(failure.Message), c.Quote(failure.Detail)
}

func classifyStatus(resp *Response) *Error {
	succeeded := resp.Status == http.StatusOK || resp.Status == http.StatusCreated || resp.Status == http.StatusNoContent
	if succeeded && !isWebPage(resp) {
		return nil
	}
	var envelope errorEnvelope
	_ = json.Unmarshal(resp.Body, &envelope) // Load balancers answer without an envelope; the status alone decides then.
	e := &Error{Status: resp.Status, Sent: true, Message: envelope.Error.Message, Detail: envelope.Error.Detail}
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(e.Message+" "+e.Detail), phrase) }

	// Gateways have envelopes of their own, but none with this member.
	e.FromInstance = envelope.Status == "failure"

	switch status := resp.Status; {
	case succeeded && bytes.Contains(resp.Body, []byte("hibernating")):
		e.Kind, e.what, e.remedy = KindNotRun, "the instance is hibernating", "wake it in the developer portal"
	case succeeded:
		e.Kind, e.what = KindNotRun, "a web page came back instead of JSON"
		e.remedy = "check that url is the instance and that no login page or proxy stands before its REST API"
	case status < 300:
		e.Kind, e.what = KindNotRun, "the instance queued the request instead of running it"
	case status < 400:
		e.Kind, e.what = KindNotRun, "the instance answered with a redirect, which is never followed"
		e.remedy = "check that url is the instance's own https address and that single sign-on leaves /api alone"
	case status == http.StatusUnauthorized:
		e.Kind, e.Sent, e.what = KindCredentials, false, "the instance refused the credentials"
	case status == http.StatusTooManyRequests:
		e.Kind, e.Sent, e.what = KindThrottled, false, "the instance is throttling this user"
		e.remedy = "raise its rate limit rule, or lower max_concurrent_requests and poll less often"
		e.RetryAt = retryAt(resp.Header)
	case isCancellation(e.Message), status == http.StatusInternalServerError && e.FromInstance && resp.took() >= shortestQuota:
		e.Kind, e.what = KindTooBig, "the instance cancelled the transaction"
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooEarly:
		e.Kind, e.what, e.RetryAt = KindServer, "the instance failed", retryAt(resp.Header)
	case status == http.StatusProxyAuthRequired:
		e.Kind, e.Sent, e.what, e.remedy = KindNetwork, false, "the proxy refused the login", "check the user and password in proxy_url"
	case status == http.StatusBadRequest && says("invalid table"):
		e.Kind, e.what, e.remedy = KindUnknownTable, unknownTable, unknownTableRemedy
	case status == http.StatusForbidden && says("unscoped api"):
		e.Kind, e.what = KindTableDenied, "the OAuth client is restricted to scopes that leave out this API"
		e.remedy = "give the client the useraccount scope (and name it in auth.scope), or make it broadly scoped"
	case status == http.StatusForbidden && says("api level acl"):
		e.Kind, e.what = KindTableDenied, "an ACL on the REST API itself refuses the user"
		e.remedy = "grant it the role snc_platform_rest_api_access"
	case status == http.StatusForbidden && (says("unauthorized to access") || says("user not authorized")):
		e.Kind, e.what = KindTableDenied, tableDenied
		e.remedy = `grant it a role that the table's ACLs accept, and tick the table's "Allow access to this table via web services"`
	case status == http.StatusForbidden && says("insufficient rights to query"):
		e.Kind, e.what = KindQueryDenied, "the user may not query by a field that the request names"
		e.remedy = "grant it read, query_match and query_range on the id, cursor and filter fields"
	case status == http.StatusNotFound && (e.FromInstance || says("no record found")):
		e.Kind, e.what = KindNotFound, "the record does not exist, or the user may not read it"
	case status == http.StatusRequestURITooLong:
		e.Kind, e.what, e.remedy = KindRefused, "the request's URL is too long", "shorten query or fields"
	case status == http.StatusNotFound:
		e.Kind, e.what = KindNotRun, "there is no ServiceNow REST API at this address"
		e.remedy = "check url; a gateway's prefix goes in base_path, since a path in url is not used"
	default:
		e.Kind, e.what = KindRefused, "the instance refused the request"
	}
	return e
}

// ByRole rewords a refusal by an API that goes by a role, and not by a table's ACLs. Other errors pass through.
func ByRole(err error, role string) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.what != tableDenied {
		return err
	}
	reworded := *failure
	reworded.what, reworded.remedy = "the user may not call this API", "grant it the role "+role
	return &reworded
}

// shortestQuota is the least time after which an instance cancels a transaction by default, which is the Batch API's.
const shortestQuota = 30 * time.Second

// took is zero for an item of a batch.
func (r *Response) took() time.Duration { return r.answeredAt.Sub(r.sentAt) }

var cancellationWords = regexp.MustCompile(`(?i)transaction ?(was |has been )?cancel|maximum execution time`)

// isCancellation is a hint: a cancellation in other words is known by its shape, or by how long it took.
func isCancellation(message string) bool { return cancellationWords.MatchString(message) }

var failureMember = regexp.MustCompile(`"status"\s*:\s*"failure"\s*}\s*$`)

// endsInFailure reports whether the instance broke off an answer to append its error.
func endsInFailure(tail []byte) bool {
	return failureMember.Match(tail) || isCancellation(string(tail))
}

// judgeByOneRow tells a cancellation in unknown words from an outage: an instance that reports an error of its own for a
// page, yet serves the first row of it, was asked for too much.
func (c *Client) judgeByOneRow(ctx context.Context, req ListRequest, err error) {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Message == "" || (req.Limit <= 1 && !req.Count) || !failure.RetryAt.IsZero() ||
		(failure.Kind != KindServer && failure.Kind != KindMalformed) {
		return
	}
	req.Limit, req.Count = 1, false
	if _, err := c.ListOnce(ctx, req); err == nil {
		failure.Kind, failure.what = KindTooBig, "the instance fails on a whole page, yet serves one row"
	}
}

// judgeListFailure tells more from a failure by knowing that it answered a list of the given table.
func judgeListFailure(err error, table string) error {
	failure, ok := errors.AsType[*Error](err)
	if !ok || failure.Kind != KindRefused || failure.Status != http.StatusBadRequest {
		return err
	}
	if message, detail := failure.Words(); detail == "" && strings.HasSuffix(message, " "+table) {
		failure.Kind, failure.what, failure.remedy = KindUnknownTable, unknownTable, unknownTableRemedy
	}
	return err
}

func isWebPage(resp *Response) bool {
	body := bytes.TrimSpace(resp.Body)
	return len(body) > 0 && (body[0] == '<' || strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html"))
}

// retryAt reads Retry-After. A date is measured against the answer's own Date, since our clock may be off.
func retryAt(header http.Header) time.Time {
	const longest = 365 * 24 * time.Hour // keeps the arithmetic from overflowing
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return time.Now().Add(time.Duration(min(seconds, longest.Seconds()) * float64(time.Second)))
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return time.Time{}
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		return time.Now().Add(at.Sub(date))
	}
	return at
}

func classifyTransport(err error, sent bool) *Error {
	// url.Error repeats the whole URL, which buries the cause under the query.
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	operation, _ := errors.AsType[*net.OpError](err)
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &Error{Kind: KindTLS, cause: err, what: "the instance's certificate is not trusted",
			remedy: "check url, and put the CA that signed it in tls.truststore"}
	}
	switch {
	case operation != nil && operation.Op == "remote error" && strings.Contains(err.Error(), "certificate"):
		return &Error{Kind: KindTLS, cause: err, what: "the instance did not accept the client certificate", remedy: "check tls.keystore"}
	case !sent || (operation != nil && (operation.Op == "dial" || operation.Op == "proxyconnect")):
		return &Error{Kind: KindNetwork, cause: err, what: "cannot reach the instance", remedy: "check url, proxy_url and the network"}
	default:
		return &Error{Kind: KindNetwork, Sent: true, cause: err, what: "no complete answer came from the instance"}
	}
}

// Quote makes the instance's words fit to log: one bounded line, without any secret that it echoed.
func (c *Client) Quote(text string) string {
	for _, secret := range append(c.credentials.secrets(), headerSecrets(c.conf.Headers)...) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	text = oneLine(sessionCookie.ReplaceAllString(text, "$1=[secret]"))
	if len(text) > maxQuotedText {
		text = strings.ToValidUTF8(text[:maxQuotedText], "") + "…"
	}
	return text
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
