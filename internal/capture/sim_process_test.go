package capture_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// process is one life of a reader, with its connections to the instance, the cache and the output.
type process struct {
	*running
	sim        *sim
	run        *modelRun
	dead       atomic.Bool
	stopTaking chan struct{}
	output     sync.WaitGroup
	// asking holds the calls of Resend, and stopAsking ends them.
	asking     sync.WaitGroup
	stopAsking []context.CancelFunc
}

func (s *sim) startProcess() *process {
	s.trace("start")
	p := &process{sim: s, run: s.model.newRun(), stopTaking: make(chan struct{})}
	conf := s.conf
	conf.Client = newClient(s.t, s.underBudget(servicenow.Config{Auth: s.auth, Transport: p, MaxConcurrent: s.plan.Slots}))
	conf.Cache, conf.Log = p, s.log
	// Until one login has worked, requests go one at a time, in an order that nothing here decides.
	calm, failing := s.calm.Swap(true), s.failing.Swap(false)
	_, err := conf.Client.List(s.t.Context(), servicenow.ListRequest{Table: items, Limit: 1})
	require.NoError(s.t, err)
	s.calm.Store(calm)
	s.failing.Store(failing)

	p.running = launch(s.t, conf)
	p.output.Go(func() {
		for {
			select {
			case batch := <-p.Batches():
				p.run.handedOut(batch)
				p.output.Go(func() { p.write(batch) })
			case <-p.stopTaking:
				return
			}
		}
	})
	return p
}

func (p *process) pause(ctx context.Context, purpose string, longest time.Duration) error {
	return wait.Sleep(ctx, time.Duration(1+p.sim.dice(purpose).Int64N(int64(longest))))
}

// write is an output that takes its time, writes a batch in any order, and fails parts of it, which are then repeated.
func (p *process) write(batch *emit.Batch) {
	purpose, longest := batch.Table.Alias+batch.Events[0].ID, time.Millisecond
	if p.sim.plan.SlowOutput && !p.sim.calm.Load() {
		longest = 3 * time.Second
	}
	for pending := batch.Events; len(pending) > 0; {
		if _ = p.pause(context.Background(), purpose, longest); p.dead.Load() {
			return
		}
		dice := p.sim.dice(purpose)
		var nacked []emit.Event
		for _, i := range dice.Perm(len(pending)) {
			if p.sim.plan.SlowOutput && dice.IntN(10) == 0 {
				nacked = append(nacked, pending[i])
			} else {
				p.run.written(batch.Table.Alias, pending[i])
			}
		}
		pending = nacked
	}
	if _ = p.pause(context.Background(), purpose, longest/4); !p.dead.Load() {
		p.run.acknowledged(batch)
		batch.Ack()
	}
}

func (p *process) crash() {
	p.sim.trace("crash")
	p.dead.Store(true)
	p.endRequests()
	close(p.stopTaking)
	p.stop()
	p.output.Wait()
	p.run.forgiveResends()
}

// stopCleanly does as Benthos does: no more reading, then the pending acknowledgements, then the close.
func (p *process) stopCleanly() {
	p.sim.trace("stop")
	p.endRequests()
	close(p.stopTaking)
	p.output.Wait()
	p.sim.wait(time.Microsecond)
	p.stop()
}

func (p *process) endRequests() {
	for _, cancel := range p.stopAsking {
		cancel()
	}
	p.asking.Wait()
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := p.pause(req.Context(), req.URL.String(), 120*time.Millisecond); err != nil {
		return nil, err
	}
	resp, err := p.sim.in.Transport().RoundTrip(req)
	if err == nil && p.sim.plan.SlowPages > 0 && readsWholeRowsByID(req) {
		return p.carrySlowly(req, resp)
	}
	return resp, err
}

// readsWholeRowsByID is true of a snapshot's pages, and of look-ups. The tail reads in the order of stamps.
func readsWholeRowsByID(req *http.Request) bool {
	params := req.URL.Query()
	_, order, _ := strings.Cut(params.Get("sysparm_query"), "ORDERBY")
	return order == "sys_id" && slices.Contains(strings.Split(params.Get("sysparm_fields"), ","), "n")
}

// carrySlowly delays an answer after its query has run, so that its rows can be out of date when it arrives.
func (p *process) carrySlowly(req *http.Request, resp *http.Response) (*http.Response, error) {
	s, ctx, purpose := p.sim, req.Context(), "slow "+req.URL.String()
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	if !s.calm.Load() && s.dice(purpose).IntN(3) > 0 {
		arrived := s.model.onTheirWay(body)
		err = p.pause(ctx, purpose, s.plan.SlowPages)
		arrived()
	}
	for ofBackfill := strings.Contains(req.URL.RawQuery, "ISEMPTY"); err == nil && ofBackfill && s.holding.Load(); {
		err = p.pause(ctx, purpose, 2*time.Second)
		// A 429 can leave a single slot, and then changes wait for the page that has it.
		if s.throttled.Load() {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	arrival := *resp
	arrival.Body = io.NopCloser(bytes.NewReader(body))
	if arrival.Header.Get("Date") != "" {
		arrival.Header.Set("Date", s.in.Now().Format(http.TimeFormat))
	}
	return &arrival, nil
}

func (p *process) reachCache(ctx context.Context, key string) error {
	key = resendID.ReplaceAllString(key, "ID")
	if err := p.pause(ctx, key, 20*time.Millisecond); err != nil {
		return err
	}
	if p.dead.Load() || p.cacheFails(key) {
		return errCacheDown
	}
	return nil
}

func (p *process) cacheFails(purpose string) bool {
	return p.sim.plan.CacheFails && !p.sim.calm.Load() && p.sim.dice(purpose).IntN(6) == 0
}

func (p *process) Get(ctx context.Context, key string) ([]byte, bool, error) {
	// Looking for requests takes no time where there can be none, so that it shifts no history.
	if isInbox(key) && !p.sim.plan.Resends && !p.sim.plan.Requests {
		return nil, false, nil
	}
	if err := p.reachCache(ctx, key); err != nil {
		return nil, false, err
	}
	return p.sim.cache.Get(ctx, key)
}

// Set can fail after it has taken effect.
func (p *process) Set(ctx context.Context, key string, value []byte) error {
	if err := p.reachCache(ctx, key); err != nil {
		return err
	}
	if isCheckpoint(key) {
		p.run.checkpointed(key, value)
	}
	if err := p.sim.cache.Set(ctx, key, value); err != nil || !p.cacheFails("after "+resendID.ReplaceAllString(key, "ID")) {
		return err
	}
	return fmt.Errorf("no answer: %w", errCacheDown)
}
