package console_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/console"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

const items = "u_item"

// rig is an instance and a cache on virtual time. Processes come and go against it.
type rig struct {
	*testing.T
	instance  *fake.Instance
	transport http.RoundTripper
	cache     *memoryCache
	tables    []capture.TableConfig
	// shared says that every process sees the cache.
	shared bool
	// perBatch is how long the output takes, as a time.Duration.
	perBatch atomic.Int64
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, instance: fake.New(fake.Options{Bare: true}), cache: &memoryCache{}}
		r.transport, r.tables = r.instance.Transport(), []capture.TableConfig{{Name: items}}
		r.instance.Define(fake.Table{Name: items, Columns: []fake.Column{{Name: "email"}, {Name: "kind"}}})
		test(r)
	})
}

type memoryCache struct {
	values  sync.Map
	failure atomic.Pointer[error]
	sets    atomic.Int64
	// beforeGet, if set before a process starts, sees each key that is read.
	beforeGet func(key string)
}

func (c *memoryCache) Get(_ context.Context, key string) ([]byte, bool, error) {
	if c.beforeGet != nil {
		c.beforeGet(key)
	}
	if err := c.failure.Load(); err != nil {
		return nil, false, *err
	}
	value, found := c.values.Load(key)
	data, _ := value.([]byte)
	return data, found, nil
}

func (c *memoryCache) Set(_ context.Context, key string, value []byte) error {
	if err := c.failure.Load(); err != nil {
		return *err
	}
	if strings.HasSuffix(key, status.EntrySuffix) {
		c.sets.Add(1)
	}
	c.values.Store(key, value)
	return nil
}

// shard reads the tables with these aliases, or all.
type shard []string

func (s shard) Reads(table *capture.TableConfig) bool {
	return s == nil || slices.Contains(s, table.Alias)
}

func (s shard) NameOf(table *capture.TableConfig) string {
	if s == nil {
		return ""
	}
	return "shard of " + table.Alias
}

// process is a registry and its console, on loopback and with no token.
type process struct {
	*rig
	registry *live.Registry
	console  http.Handler
}

func (r *rig) newProcess() *process {
	p := &process{rig: r, registry: &live.Registry{}}
	p.console = console.New(r.Context(), console.Config{Registry: p.registry, Address: "127.0.0.1:4195"})
	return p
}

// start runs the rig's tables in a new process.
func (r *rig) start() *process {
	p := r.newProcess()
	p.read("", nil)
	return p
}

// read adds an input, and returns the function that stops it.
func (p *process) read(stream string, own shard) (stop func()) {
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(p, err)
	client, err := servicenow.New(servicenow.Config{
		URL: address, Transport: p.transport,
		Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
	})
	require.NoError(p, err)
	conf := capture.Config{
		Client: client, Cache: p.cache, Log: pipeline.Log{To: io.Discard}, Tables: slices.Clone(p.tables),
		CheckpointKey: "servicenow" + stream, LateCommitWindow: time.Minute,
	}
	require.NoError(p, conf.Normalize())
	in := &live.Input{Stream: stream, Config: conf, Shard: own, HasBoard: func() bool { return p.shared }}
	conf.Tables = slices.DeleteFunc(slices.Clone(conf.Tables), func(table capture.TableConfig) bool { return !own.Reads(&table) })
	in.Reader, err = capture.NewReader(conf)
	require.NoError(p, err)

	ctx, cancel := context.WithCancel(p.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = in.Reader.Run(ctx) }) // The status has its failures.
	running.Go(func() { p.deliver(ctx, in) })
	leave := p.registry.JoinInput(in)
	stop = func() {
		cancel()
		running.Wait()
		leave()
	}
	p.Cleanup(stop)
	return stop
}

func (p *process) deliver(ctx context.Context, in *live.Input) {
	for {
		select {
		case batch := <-in.Reader.Batches():
			in.Count(batch)
			if wait.Sleep(ctx, time.Duration(p.perBatch.Load())) == nil {
				batch.Ack()
			}
		case <-ctx.Done():
			return
		}
	}
}

func call(handler http.Handler, method, route, body string, header ...string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(method, "http://localhost:4195"+console.Path+route, strings.NewReader(body))
	for pair := range slices.Chunk(header, 2) {
		if request.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer
}

func (p *process) get(route string, into any) {
	p.Helper()
	answer := call(p.console, http.MethodGet, route, "")
	require.Equal(p, http.StatusOK, answer.Code, answer.Body)
	require.NoError(p, json.Unmarshal(answer.Body.Bytes(), into))
}

// post has to succeed.
func (p *process) post(route, body string) (id string) {
	p.Helper()
	answer := call(p.console, http.MethodPost, route, body)
	require.Equal(p, http.StatusOK, answer.Code, answer.Body)
	var stored struct{ ID string }
	require.NoError(p, json.Unmarshal(answer.Body.Bytes(), &stored))
	return stored.ID
}

func (p *process) report() (report status.Report) {
	p.Helper()
	p.get("status", &report)
	return report
}

// after returns the last table once some time has passed.
func (p *process) after(d time.Duration) status.Table {
	p.Helper()
	time.Sleep(d)
	tables := p.report().Tables
	return tables[len(tables)-1]
}

// onlyProblem returns that of the last table once some time has passed.
func (p *process) onlyProblem(after time.Duration) status.Problem {
	p.Helper()
	problems := p.after(after).Problems
	require.Len(p, problems, 1)
	return problems[0]
}
