package servicenow

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxQuotedText = 500

type errorEnvelope struct {
	Error struct {
		Message string `json:"message"`
		Detail  string `json:"detail"`
	} `json:"error"`
}

// Classify returns the failure that an answer stands for, or nil for a 200, 201 or 204 that is not a web page.
// It also serves for the items inside a Batch API answer.
func (c *Client) Classify(resp *Response) *Error {
	failure := classifyStatus(resp)
	if failure != nil {
		failure.Message, failure.Detail = c.quote(failure.Message), c.quote(failure.Detail)
	}
	return failure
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
	case isCancellation(e.Message):
		e.Kind, e.what = KindTooBig, "the instance cancelled the transaction"
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooEarly:
		e.Kind, e.what, e.RetryAt = KindServer, "the instance failed", retryAt(resp.Header)
	case status == http.StatusProxyAuthRequired:
		e.Kind, e.Sent, e.what, e.remedy = KindNetwork, false, "the proxy refused the login", "check the user and password in proxy_url"
	case status == http.StatusBadRequest && says("invalid table"):
		e.Kind, e.what, e.remedy = KindUnknownTable, "the table does not exist", "use its name from System Definition > Tables, not its label"
	case status == http.StatusForbidden && (says("unauthorized to access") || says("user not authorized")):
		e.Kind, e.what = KindTableDenied, "the user may not access the table"
		e.remedy = `grant it a role that the table's ACLs accept, and tick the table's "Allow access to this table via web services"`
	case status == http.StatusForbidden && says("insufficient rights to query"):
		e.Kind, e.what = KindQueryDenied, "the user may not query by a field that the request names"
		e.remedy = "grant it read, query_match and query_range on the id, cursor and filter fields"
	case status == http.StatusNotFound && says("no record found"):
		e.Kind, e.what = KindNotFound, "the record does not exist, or the user may not read it"
	case status == http.StatusRequestURITooLong:
		e.Kind, e.what, e.remedy = KindRefused, "the request's URL is too long", "shorten query or fields"
	case status == http.StatusNotFound && e.Message == "":
		e.Kind, e.what, e.remedy = KindNotRun, "there is no ServiceNow REST API at this address", "check url"
	default:
		e.Kind, e.what = KindRefused, "the instance refused the request"
	}
	return e
}

func isCancellation(message string) bool {
	return strings.Contains(strings.ToLower(message), "transaction cancelled")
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

// quote makes the instance's words fit to log: one bounded line, without any secret that it echoed.
func (c *Client) quote(text string) string {
	for _, secret := range c.credentials.secrets() {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxQuotedText {
		text = strings.ToValidUTF8(text[:maxQuotedText], "") + "…"
	}
	return text
}
