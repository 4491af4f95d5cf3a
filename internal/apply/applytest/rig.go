// Package applytest runs any apply.Target against the fake instance on virtual time. A [Rig] is for tests of one behaviour,
// and a [Simulation] sends random messages through faults, outages, crashes and handovers.
package applytest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Rig is a writer and an instance, for use inside synctest.Test. Change its settings before the first write, or Restart after.
type Rig[M any] struct {
	*testing.T
	*Journal
	In *fake.Instance

	Policy    apply.Policy
	Retry     servicenow.RetryPolicy
	Slots     int
	Transport http.RoundTripper

	// Client is that of the running writer.
	Client *servicenow.Client
	writer *apply.Writer[M]
	target func(*servicenow.Client) apply.Target[M]
	offset int
}

// NewRig calls target at each start of a writer.
func NewRig[M any](t *testing.T, in *fake.Instance, target func(*servicenow.Client) apply.Target[M]) *Rig[M] {
	r := &Rig[M]{T: t, Journal: &Journal{}, In: in, Policy: apply.DefaultPolicy, Transport: in.Transport(), target: target}
	t.Cleanup(r.Stop)
	return r
}

// Restart replaces the writer with one that remembers nothing, as after a crash.
func (r *Rig[M]) Restart() error {
	r.Stop()
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(r, err)
	r.Client, err = servicenow.New(servicenow.Config{
		URL: address, Transport: r.Transport, Retry: r.Retry, MaxConcurrent: r.Slots,
		Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
	})
	require.NoError(r, err)
	r.writer = apply.New(r.Client, r.target(r.Client), r.Policy, r, r)
	return r.writer.Start(r.Context())
}

// Stop closes the writer, if one runs.
func (r *Rig[M]) Stop() { r.detach()() }

// detach leaves the rig without a writer, and returns what closes the one that it had.
func (r *Rig[M]) detach() (stop func()) {
	writer, client := r.writer, r.Client
	if writer == nil {
		return func() {}
	}
	r.writer = nil
	return func() { writer.Close(); client.Close() }
}

// Started returns the writer, which it starts if none runs.
func (r *Rig[M]) Started() *apply.Writer[M] {
	if r.writer == nil {
		require.NoError(r, r.Restart())
	}
	return r.writer
}

// NextRecord is the next place in a Kafka partition.
func (r *Rig[M]) NextRecord() apply.KafkaRecord {
	r.offset++
	return apply.KafkaRecord{Topic: "in", Partition: "0", Offset: strconv.Itoa(r.offset), UnixSeconds: "1700000000"}
}

// Message is the next record of a Kafka partition. With args, body is a format.
func (r *Rig[M]) Message(key, body string, args ...any) apply.Message {
	if len(args) > 0 {
		body = fmt.Sprintf(body, args...)
	}
	return apply.Message{Key: key, Body: []byte(body), Kafka: r.NextRecord()}
}

// TakeEverything is an error output that never fails.
func TakeEverything(context.Context, int, apply.Result) error { return nil }

// Write has an error output.
func (r *Rig[M]) Write(messages ...M) []apply.Result {
	r.Helper()
	return r.WriteTo(TakeEverything, messages...)
}

// WriteTo fails the test if the messages are held for 12 hours.
func (r *Rig[M]) WriteTo(deadLetter apply.DeadLetter, messages ...M) []apply.Result {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 12*time.Hour)
	defer cancel()
	results, err := r.Started().Write(ctx, messages, deadLetter)
	require.NoError(r, err, "the stream is held: %v", r.Warnings())
	return results
}

// FailNextWrite starts the writer first, so that the fault is not spent on anything else.
func (r *Rig[M]) FailNextWrite(fault fake.Fault) {
	r.Started()
	r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fault)))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// AnswerPosts stands in for the instance for an hour, in words that the fake does not have. Call it before the writer starts.
func (r *Rig[M]) AnswerPosts(status int, body string) {
	instance, until := r.Transport, time.Now().Add(time.Hour)
	r.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodPost || time.Now().After(until) {
			return instance.RoundTrip(req)
		}
		return answerOf(status, body), nil
	})
}

// ReplaceAnswersToPosts is AnswerPosts for requests that the instance has carried out.
func (r *Rig[M]) ReplaceAnswersToPosts(status int, body string) {
	instance := r.Transport
	r.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
		resp, err := instance.RoundTrip(req)
		if err != nil || req.Method != http.MethodPost {
			return resp, err
		}
		return answerOf(status, body), resp.Body.Close()
	})
}

func answerOf(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

// Bare400s are bodies of a 400 that name neither the message nor the user, from the instance and from a gateway.
var Bare400s = []string{`{"error":{"message":"Bad Request"},"status":"failure"}`, `<html><h1>400 Bad Request</h1></html>`, ``}

// Tally counts results by outcome.
func Tally(results []apply.Result) map[apply.Outcome]int {
	counts := map[apply.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
	}
	return counts
}
