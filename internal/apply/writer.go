package apply

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Policy says how long to wait before drawing a conclusion.
type Policy struct {
	// SettleTime is how long a write whose answer was lost may take to run and become visible. Its key waits so long.
	SettleTime time.Duration
	// OutageThreshold is how many records must fail alike, with no success between, to count as an outage; 0 is never.
	OutageThreshold int
	// OutageGracePeriod is how long fewer failures than that wait for other writes to show whose fault they are.
	OutageGracePeriod time.Duration
}

// DefaultPolicy is the policy of an output that sets none.
var DefaultPolicy = Policy{SettleTime: 5 * time.Second, OutageThreshold: 3, OutageGracePeriod: 15 * time.Second}

// Writer applies messages to a Target. It is safe for concurrent use.
type Writer[M any] struct {
	target   Target[M]
	client   *servicenow.Client
	policy   Policy
	observer Observer

	lanes   *lanes[entry]
	permits *semaphore.Weighted
	batcher *batcher
	tables  *outageWatches
	replays *replays
	load    *load
}

// entry is a message and its place in its batch.
type entry struct {
	index int
	plan  Plan
}

// New makes no request. The caller keeps the client, and closes it.
func New[M any](client *servicenow.Client, target Target[M], policy Policy, log Logger, observer Observer) *Writer[M] {
	batcher := newBatcher(target.Carrier(), client.MaxConcurrent())
	return &Writer[M]{
		target: target, client: client, policy: policy, observer: observer,
		lanes: newLanes[entry](), batcher: batcher, permits: semaphore.NewWeighted(int64(batcher.lanesToFill())),
		tables: &outageWatches{
			probe: target.Probe, threshold: policy.OutageThreshold, waits: client.Backoff(), log: log, tables: map[string]*outageWatch{},
		},
		replays: newReplays(client.RetryPolicy()), load: &load{observer: observer},
	}
}

// Start is the Target's.
func (w *Writer[M]) Start(ctx context.Context) error { return w.target.Start(ctx) }

// Close abandons batches that are on their way. Call it after the last Write has returned.
func (w *Writer[M]) Close() { w.batcher.close() }

// Holding reports whether an outage is keeping writes back.
func (w *Writer[M]) Holding() bool { return w.tables.holding() }

// DeadLetter takes the failure of the message at index. It may be called concurrently.
type DeadLetter func(ctx context.Context, index int, result Result) error

// Write returns a result for each message, and holds through any outage to get it. A failure that deadLetter does not
// take, or any failure if that is nil, stops its key. The only error is that of ctx, after which no result counts.
func (w *Writer[M]) Write(ctx context.Context, messages []M, deadLetter DeadLetter) ([]Result, error) {
	entries := make([]entry, len(messages))
	for i, message := range messages {
		entries[i] = entry{i, w.target.Plan(message)}
	}
	opened := w.lanes.open(entries, func(e entry) []string { return e.plan.Keys })
	w.load.add(len(entries), 0)

	results := make([]Result, len(entries))
	var running sync.WaitGroup
	for _, l := range opened {
		// Taking the permit here starts lanes in order, and no more than can work. The lane notices a cancellation itself.
		permit := &permit{pool: w.permits}
		_ = permit.take(ctx)
		running.Go(func() {
			finished := w.runLane(ctx, l, permit, results, deadLetter)
			permit.release()
			w.lanes.close(l)
			w.load.add(finished-len(l.items), 0)
		})
	}
	running.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return results, nil
}

// runLane returns how many of the lane's results it has filled in, which is all unless ctx ends.
func (w *Writer[M]) runLane(ctx context.Context, l *lane[entry], permit *permit, results []Result, deadLetter DeadLetter) int {
	if l.awaitEarlier(ctx, permit.release) != nil {
		return 0
	}
	var blocker error // the first failure that was not dead-lettered
	for n, e := range l.items {
		began := time.Now()
		var result Result
		var past history
		if blocker == nil {
			past = w.replays.recall(e.plan)
			result = w.decide(ctx, e.plan, permit, &past)
		} else {
			skipped := fmt.Errorf("not sent, because an earlier message for the same record failed: %v", blocker)
			result = e.plan.Write.Finish(Sent{}, &Rejection{ClassSkipped, skipped})
		}
		if ctx.Err() != nil {
			return n
		}
		w.observer.Finished(result, time.Since(began))
		if result.Err != nil && blocker == nil && deadLetter != nil {
			permit.release()
			if err := deadLetter(ctx, e.index, result); err != nil {
				result.Err = fmt.Errorf("%w; error_output did not take the report: %v", result.Err, err)
			} else {
				result.Reported = true
			}
		}
		if blocker == nil && !result.Done() {
			blocker = result.Err
			w.replays.expect(e.plan, past)
		}
		results[e.index] = result
		w.load.add(-1, 0)
	}
	return len(l.items)
}

// decide takes one message to its result, which is meaningless once ctx has ended. It leaves in past the requests whose
// outcome is still unknown.
func (w *Writer[M]) decide(ctx context.Context, plan Plan, permit *permit, past *history) Result {
	if permit.sleep(ctx, time.Until(past.notBefore)) != nil {
		return Result{}
	}
	if plan.Invalid != nil {
		return plan.Write.Finish(Sent{}, &Rejection{ClassInvalid, plan.Invalid})
	}
	outages := w.tables.of(plan.Table)
	sender := &Sender{
		batcher: w.batcher, outages: outages, permit: permit, settleTime: w.policy.SettleTime,
		last: attempt{verb: plan.Verb}, unconfirmed: past.unconfirmed,
	}
	judge := &judge{outages: outages, policy: w.policy, maxAttempts: w.client.RetryPolicy().MaxAttempts, record: plan.Record}
	job := job{write: plan.Write, sender: sender, judge: judge, outages: outages, permit: permit, client: w.client, load: w.load}
	rejection := job.run(ctx)
	if rejection != nil {
		sender.awaitEnds(ctx)
	}
	if ctx.Err() != nil {
		return Result{}
	}
	result := plan.Write.Finish(sender.Sent(), rejection)
	judge.conclude(result, sender.lastAttempt().verb)
	if how, wasUnknown := sender.settlement(result.Outcome); wasUnknown {
		w.observer.Settled(plan.Table, how)
	}
	past.unconfirmed = sender.stillUnknown(result.Outcome)
	return result
}

// load keeps the counts for Observer.Load.
type load struct {
	observer       Observer
	mu             sync.Mutex // also keeps the observer's readings in order
	inFlight, held int
}

func (l *load) add(inFlight, held int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight += inFlight
	l.held += held
	l.observer.Load(l.inFlight, l.held)
}
