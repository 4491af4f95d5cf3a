package apply

import (
	"cmp"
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

	// admission makes lanes and parts take batches in the same order, or two batches could wait for each other.
	admission sync.Mutex
	batches   batchID
	lanes     *lanes[entry]
	parts     parts

	permits *semaphore.Weighted
	batcher *batcher
	tables  *outageWatches
	replays *replays
	load    *load
	holds   Holds
}

// entry is a message and its place in its batch.
type entry struct {
	index int
	plan  Plan
	claim Claim
	place place
}

// New makes no request. The caller keeps the client, and closes it.
func New[M any](client *servicenow.Client, target Target[M], policy Policy, log Logger, observer Observer) *Writer[M] {
	batcher := newBatcher(target.Carrier(), client.MaxConcurrent(), policy.SettleTime)
	return &Writer[M]{
		target: target, client: client, policy: policy, observer: observer,
		lanes: newLanes[entry](), parts: parts{runs: map[string][]*run{}},
		batcher: batcher, permits: semaphore.NewWeighted(int64(batcher.lanesToFill())),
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
	return w.WriteClaimed(ctx, messages, make([]Claim, len(messages)), deadLetter)
}

// WriteClaimed is Write with a Claim, or nil, for each message. One that is recalled before it is written is GivenBack.
func (w *Writer[M]) WriteClaimed(ctx context.Context, messages []M, claims []Claim, deadLetter DeadLetter) ([]Result, error) {
	entries := make([]entry, len(messages))
	for i, message := range messages {
		entries[i] = entry{index: i, plan: w.target.Plan(message), claim: cmp.Or(claims[i], Claim(kept{}))}
	}
	opened := w.admit(entries)
	w.load.add(len(entries), 0)

	results := make([]Result, len(entries))
	var running sync.WaitGroup
	for _, l := range opened {
		// Taking the permit here starts lanes in order, and no more than can work. The lane notices a cancellation itself.
		permit := &permit{pool: w.permits}
		waiting, _, end := beginTurn(ctx, l.items[0].claim, 0)
		_ = permit.take(waiting)
		end()
		running.Go(func() {
			finished := w.runLane(ctx, l, permit, results, deadLetter)
			permit.release()
			for _, e := range l.items[finished:] {
				w.parts.leave(e.place, nil)
			}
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

// admit queues a batch behind those in flight.
func (w *Writer[M]) admit(entries []entry) []*lane[entry] {
	w.admission.Lock()
	defer w.admission.Unlock()
	w.batches++
	for i := range entries {
		entries[i].place = w.parts.join(w.batches, entries[i].plan.Parts)
	}
	return w.lanes.open(entries, func(e entry) []string { return e.plan.Keys })
}

// runLane returns how many of the lane's results it has filled in, which is all unless ctx ends.
func (w *Writer[M]) runLane(ctx context.Context, l *lane[entry], permit *permit, results []Result, deadLetter DeadLetter) int {
	var blocker error // the first failure that was not dead-lettered
	for n, e := range l.items {
		var past history
		result, took := w.takeTurn(ctx, l, e, permit, blocker, &past)
		if ctx.Err() != nil {
			return n
		}
		if result.Outcome == GivenBack {
			w.parts.leave(e.place, nil)
			results[e.index] = result
			w.load.add(-1, 0)
			continue
		}
		e.claim.Finish()
		w.observer.Finished(result, took)
		if result.Outcome == Skipped && blocker == nil {
			blocker = e.place.await(ctx, permit.release) // It was one of its parts that stopped it.
		}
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
		w.parts.leave(e.place, blocker)
		results[e.index] = result
		w.load.add(-1, 0)
	}
	return len(l.items)
}

// takeTurn takes one message to its result, or gives it back. The result is meaningless once ctx has ended.
func (w *Writer[M]) takeTurn(
	ctx context.Context, l *lane[entry], e entry, permit *permit, blocker error, past *history,
) (_ Result, took time.Duration) {
	working, turn, end := beginTurn(ctx, e.claim, w.policy.SettleTime)
	defer end()
	if blocker == nil {
		blocker = e.place.await(working, permit.release)
	}
	if l.awaitEarlier(working, permit.release) == nil {
		if blocker != nil {
			skipped := fmt.Errorf("not sent, because an earlier message for the same record failed: %v", blocker)
			return e.plan.Write.Finish(Sent{}, &Rejection{ClassSkipped, skipped}), 0
		}
		began := time.Now()
		*past = w.replays.recall(e.plan)
		readNote(w.client, e.plan, e.claim.Note(), &past.unconfirmed)
		if result, decided := w.decide(working, e.plan, permit, turn, past); decided {
			return result, time.Since(began)
		}
		w.replays.keep(e.plan, *past)
	}
	if ctx.Err() != nil || e.claim.GiveBack(writeNote(w.client, e.plan, past.unconfirmed)) {
		return Result{Outcome: GivenBack}, 0
	}
	e.claim = kept{}
	return w.takeTurn(ctx, l, e, permit, blocker, past)
}

// decide works on a message until it has a result or its turn ends. It leaves in past the requests whose outcome is still
// unknown.
func (w *Writer[M]) decide(ctx context.Context, plan Plan, permit *permit, turn *turn, past *history) (_ Result, decided bool) {
	if permit.sleep(ctx, time.Until(past.notBefore)) != nil {
		return Result{}, false
	}
	if plan.Invalid != nil {
		return plan.Write.Finish(Sent{}, &Rejection{ClassInvalid, plan.Invalid}), true
	}
	outages := w.tables.of(plan.Table)
	sender := &Sender{
		batcher: w.batcher, outages: outages, permit: permit, turn: turn, settleTime: w.policy.SettleTime,
		client: w.client, last: attempt{verb: plan.Verb}, unconfirmed: past.unconfirmed, company: w.batcher.newCompany(),
	}
	judge := &judge{outages: outages, policy: w.policy, maxAttempts: w.client.RetryPolicy().MaxAttempts, record: plan.Record}
	job := job{
		write: plan.Write, sender: sender, judge: judge, outages: outages, permit: permit, turn: turn, client: w.client,
		load: w.load, holds: &w.holds,
	}
	rejection, decided := job.run(ctx)
	if !decided {
		past.unconfirmed = sender.unfinished()
		// Not at once, or the last failures of a recalled batch would look too few for an outage.
		context.AfterFunc(turn.claim.Overdue(), judge.forget)
		return Result{}, false
	}
	if rejection != nil {
		sender.awaitEnds(ctx)
	}
	result := plan.Write.Finish(sender.Sent(), rejection)
	judge.conclude(result, sender.lastAttempt().verb)
	if how, wasUnknown := sender.settlement(result.Outcome); wasUnknown {
		w.observer.Settled(plan.Table, how)
	}
	past.unconfirmed = sender.stillUnknown(result.Outcome)
	return result, true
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
