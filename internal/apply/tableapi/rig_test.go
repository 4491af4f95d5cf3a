package tableapi_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// rig is a writer and an instance on virtual time. Change conf before the first write, or restart after.
type rig struct {
	*testing.T
	in        *fake.Instance
	table     string
	conf      settings
	retry     servicenow.RetryPolicy
	slots     int
	transport http.RoundTripper
	writer    *apply.Writer[tableapi.Message]
	client    *servicenow.Client
	stop      func()

	mu       sync.Mutex
	offset   int
	warnings []string
	settled  map[apply.Settlement]int
	inFlight int
	held     int
}

type settings struct {
	tableapi.Config
	apply.Policy
}

func run(t *testing.T, name string, test func(r *rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { onVirtualTime(t, test) })
}

func onVirtualTime(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newRig(t, fake.New(fake.Options{}), "incident")) })
}

// withAndWithoutBatches runs a test each way.
func withAndWithoutBatches(t *testing.T, test func(r *rig)) {
	t.Helper()
	for _, batches := range []bool{false, true} {
		run(t, fmt.Sprint("batch_api=", batches), func(r *rig) {
			r.conf.BatchAPI = batches
			test(r)
		})
	}
}

func newRig(t *testing.T, in *fake.Instance, table string) *rig {
	r := &rig{T: t, in: in, transport: in.Transport(), table: table, settled: map[apply.Settlement]int{}, stop: func() {}}
	r.conf = settings{tableapi.Defaults(), apply.DefaultPolicy}
	r.conf.Tables = []string{table}
	t.Cleanup(func() { r.stop() })
	return r
}

// restart replaces the writer with one that remembers nothing, as after a crash.
func (r *rig) restart() error {
	r.stop()
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(r, err)
	client, err := servicenow.New(servicenow.Config{
		URL: address, Transport: r.transport, Retry: r.retry, MaxConcurrent: r.slots,
		Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
	})
	require.NoError(r, err)
	require.NoError(r, r.conf.Validate())
	writer := apply.New(client, tableapi.New(client, r.conf.Config, r.conf.Policy, r), r.conf.Policy, r, r)
	r.writer, r.client, r.stop = writer, client, func() { writer.Close(); client.Close() }
	return writer.Start(r.Context())
}

func (r *rig) started() *apply.Writer[tableapi.Message] {
	if r.writer == nil {
		require.NoError(r, r.restart())
	}
	return r.writer
}

// message is the next record of a Kafka partition.
func (r *rig) message(operation, body string, args ...any) tableapi.Message {
	r.offset++
	if len(args) > 0 {
		body = fmt.Sprintf(body, args...)
	}
	return tableapi.Message{
		Table: r.table, Operation: operation, Body: []byte(body),
		Kafka: apply.KafkaRecord{Topic: "in", Partition: "0", Offset: strconv.Itoa(r.offset), UnixSeconds: "1700000000"},
	}
}

func (r *rig) creates(n int) (messages []tableapi.Message) {
	for range n {
		messages = append(messages, r.message("create", `{"short_description":"alert %d"}`, r.offset))
	}
	return messages
}

func takeEverything(context.Context, int, apply.Result) error { return nil }

// write has an error output.
func (r *rig) write(messages ...tableapi.Message) []apply.Result {
	r.Helper()
	return r.writeTo(takeEverything, messages...)
}

func (r *rig) writeTo(deadLetter apply.DeadLetter, messages ...tableapi.Message) []apply.Result {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 12*time.Hour)
	defer cancel()
	results, err := r.started().Write(ctx, messages, deadLetter)
	require.NoError(r, err, "the stream is held: %v", r.warnings)
	return results
}

func (r *rig) one(operation, body string, args ...any) apply.Result {
	r.Helper()
	return r.write(r.message(operation, body, args...))[0]
}

func (r *rig) access(change func(*fake.Access)) { r.in.SetAccess(r.table, change) }

// failNextWrite starts the writer first, so that the fault is not spent on anything else.
func (r *rig) failNextWrite(fault fake.Fault) {
	r.started()
	r.in.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fault)))
}

func (r *rig) notes(id string) (notes []string) {
	for _, write := range r.in.Writes(r.table, id) {
		if note := write.Values["work_notes"]; note != "" {
			notes = append(notes, note)
		}
	}
	return notes
}

func tally(results []apply.Result) map[apply.Outcome]int {
	counts := map[apply.Outcome]int{}
	for _, result := range results {
		counts[result.Outcome]++
	}
	return counts
}

func (r *rig) warned(text string) (times int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(strings.Join(r.warnings, "\n"), text)
}

func (r *rig) Infof(string, ...any) {}

func (r *rig) Warnf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.warnings) < 20 {
		r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
	}
}

func (r *rig) Finished(apply.Result, time.Duration) {}

func (r *rig) Settled(_ string, how apply.Settlement) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.settled[how]++
}

func (r *rig) Load(inFlight, held int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inFlight, r.held = inFlight, held
}
