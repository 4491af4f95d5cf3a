package capture_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const items = "u_item"

// rig is an instance, a cache and an output on virtual time. Readers come and go against it.
type rig struct {
	t     *testing.T
	in    *fake.Instance
	cache *memoryCache
	log   *testLog
	conf  capture.Config
	auth  servicenow.Auth
	// transport reaches the instance; a test may wrap it.
	transport http.RoundTripper
	// limits holds the client's MaxConcurrent and MaxResponseBytes.
	limits servicenow.Config

	mu     sync.Mutex
	events []delivered
}

type delivered struct {
	emit.Event
	alias string
	at    time.Time
}

func (d delivered) field(name string) string {
	var row map[string]json.RawMessage
	_ = json.Unmarshal(d.Body, &row)
	return servicenow.StoredValue([]byte(row[name]))
}

func itemTable(name, parent string) fake.Table {
	return fake.Table{Name: name, Parent: parent, Columns: []fake.Column{{Name: "n"}, {Name: "kind"}, {Name: "secret"}}}
}

// withRig runs test with a rig that reads the table u_item, whose rows are hidden when their secret is "yes".
func withRig(t *testing.T, options fake.Options, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		options.Bare, options.NoGzip = true, true
		r := &rig{t: t, in: fake.New(options), cache: &memoryCache{values: map[string][]byte{}}, log: &testLog{}}
		r.transport = r.in.Transport()
		r.defineTable(items)
		r.auth = servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}}
		r.conf = capture.Config{Tables: []capture.TableConfig{{Name: items}}, LateCommitWindow: capture.DefaultLateCommitWindow}
		defer func() {
			if t.Failed() {
				t.Log(r.log.text())
			}
		}()
		test(r)
	})
}

// defineTable gives the instance another table like u_item.
func (r *rig) defineTable(name string) {
	r.in.Define(itemTable(name, ""))
	r.in.HideWhere(name, func(row *fake.Record) bool { return row.Get("secret") == "yes" })
}

func (r *rig) table() *capture.TableConfig { return &r.conf.Tables[0] }

func (r *rig) filter(query string) {
	filter, err := servicenow.ParseFilter(query)
	require.NoError(r.t, err)
	r.table().Filter = filter
}

// seed adds n rows, old enough for the backfill.
func (r *rig) seed(n int) []string { return r.in.Seed(items, fake.Seeding{Rows: n}) }

func newClient(t *testing.T, conf servicenow.Config) *servicenow.Client {
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(t, err)
	conf.URL, conf.Retry = address, servicenow.DefaultRetry
	conf.Retry.Jitter = 0
	client, err := servicenow.New(conf)
	require.NoError(t, err)
	return client
}

// running is a started reader.
type running struct {
	*capture.Reader
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func launch(t *testing.T, conf capture.Config) *running {
	reader, err := capture.NewReader(conf)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	run := &running{Reader: reader, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(run.done)
		run.err = reader.Run(ctx)
	}()
	t.Cleanup(run.stop)
	return run
}

func (run *running) stop() {
	run.cancel()
	<-run.done
}

func (run *running) ended() bool {
	select {
	case <-run.done:
		return true
	default:
		return false
	}
}

// startIdle starts a reader whose batches the test takes itself.
func (r *rig) startIdle() *running {
	return launch(r.t, r.connected())
}

// connected is the rig's configuration with a new client.
func (r *rig) connected() capture.Config {
	conf, client := r.conf, r.limits
	client.Auth, client.Transport = r.auth, r.transport
	conf.Client, conf.Cache, conf.Log = newClient(r.t, client), r.cache, r.log
	return conf
}

// start starts a reader whose batches are delivered at once.
func (r *rig) start() *running {
	run := r.startIdle()
	go func() {
		for {
			select {
			case batch := <-run.Batches():
				r.deliver(batch)
			case <-run.done:
				return
			}
		}
	}()
	return run
}

func (r *rig) deliver(batch *emit.Batch) {
	r.mu.Lock()
	for _, event := range batch.Events {
		r.events = append(r.events, delivered{Event: event, alias: batch.Table.Alias, at: time.Now()})
	}
	r.mu.Unlock()
	batch.Ack()
}

// export runs a reader until it has caught up.
func (r *rig) export() error {
	r.conf.StopWhenCaughtUp = true
	defer func() { r.conf.StopWhenCaughtUp = false }()
	run := r.start()
	select {
	case <-run.done:
	case <-time.After(24 * time.Hour):
		require.Fail(r.t, "the export did not end")
	}
	synctest.Wait() // A reader that fails does not wait for the batch that is being delivered.
	return run.err
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// take returns what has been delivered since it was last called.
func (r *rig) take() []delivered {
	r.mu.Lock()
	defer r.mu.Unlock()
	events := r.events
	r.events = nil
	return events
}

func idsOf(events []delivered) []string {
	ids := make([]string, len(events))
	for i, event := range events {
		ids[i] = event.ID
	}
	return ids
}

// summary gives "operation id" for each event.
func summary(events []delivered) []string {
	lines := []string{}
	for _, event := range events {
		lines = append(lines, string(event.Operation)+" "+event.ID)
	}
	return lines
}

// requireEachOnce checks that exactly the visible rows that match query were delivered, once each.
func (r *rig) requireEachOnce(query string) {
	r.t.Helper()
	var want []string
	for _, row := range r.in.Visible(r.table().Name, query) {
		want = append(want, row.ID())
	}
	got := idsOf(r.take())
	require.NotEmpty(r.t, want)
	require.Equal(r.t, len(want), len(got), "rows delivered")
	require.True(r.t, slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))), "other rows were delivered")
}

type memoryCache struct {
	mu             sync.Mutex
	values         map[string][]byte
	down, readOnly bool
}

var errCacheDown = errors.New("connection refused")

func (c *memoryCache) Get(_ context.Context, key string) ([]byte, bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, false, errCacheDown
	}
	value, found := c.values[key]
	return value, found, nil
}

func (c *memoryCache) Set(_ context.Context, key string, value []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down || c.readOnly {
		return errCacheDown
	}
	c.values[key] = value
	return nil
}

func (c *memoryCache) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

type testLog struct {
	mu    sync.Mutex
	lines []string
}

func (l *testLog) add(level, format string, args []any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines, time.Now().Format("15:04:05.000 ")+level+" "+fmt.Sprintf(format, args...))
}

func (l *testLog) Infof(format string, args ...any)  { l.add("INFO", format, args) }
func (l *testLog) Warnf(format string, args ...any)  { l.add("WARN", format, args) }
func (l *testLog) Errorf(format string, args ...any) { l.add("ERROR", format, args) }

func (l *testLog) text() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "\n")
}
