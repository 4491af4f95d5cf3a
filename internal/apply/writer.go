package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Writer applies messages to an instance. It is safe for concurrent use.
type Writer struct {
	client   *servicenow.Client
	conf     Config
	log      Logger
	observer Observer
	tables   map[string]*table
	permits  *semaphore.Weighted
	batcher  *batcher // nil without the Batch API
	ticks    atomic.Int64

	nacked  memo[nackedMessage] // by fingerprint
	created memo[time.Time]     // records that no look-up has seen yet, by correlation key
	altered memo[string]        // records that were stored under another business key than their own, by that key
	notes   memo[noteRun]       // by record, field and text

	mu             sync.Mutex
	lastLane       map[string]*lane
	inFlight, held int
}

// New makes no request. The caller keeps the client, and closes it.
func New(client *servicenow.Client, conf Config, log Logger, observer Observer) (*Writer, error) {
	if err := conf.Validate(); err != nil {
		return nil, err
	}
	w := &Writer{client: client, conf: conf, log: log, observer: observer, tables: map[string]*table{}, lastLane: map[string]*lane{}}
	for _, name := range conf.Tables {
		w.tables[name] = newTable(name, w)
	}
	lanes := client.MaxConcurrent()
	if conf.BatchAPI {
		w.batcher = newBatcher(client, log)
		lanes *= 2 * maxBatchItems // a full batch in every slot, and another ready for it
	}
	w.permits = semaphore.NewWeighted(int64(lanes))
	return w, nil
}

// Close abandons batches that are on their way. Call it after the last Write has returned.
func (w *Writer) Close() {
	if w.batcher != nil {
		w.batcher.close()
	}
}

// Holding reports whether an outage is keeping writes back.
func (w *Writer) Holding() bool {
	for _, t := range w.tables {
		if t.gate.closed() || slices.ContainsFunc(t.denials[:], func(s *streak) bool { return s.gate.closed() }) {
			return true
		}
	}
	return false
}

// DeadLetter takes the failure of the message at index. It may be called concurrently.
type DeadLetter func(ctx context.Context, index int, result Result) error

// Write returns a result for each message, and holds through any outage to get it. A failure that deadLetter does not
// take, or any failure if that is nil, stops its key. The only error is that of ctx, after which no result counts.
func (w *Writer) Write(ctx context.Context, messages []Message, deadLetter DeadLetter) ([]Result, error) {
	jobs := make([]*job, len(messages))
	for i, m := range messages {
		jobs[i] = w.newJob(i, m)
	}
	lanes := groupByKey(jobs)
	w.enqueue(lanes)
	w.addLoad(len(jobs), 0)

	results := make([]Result, len(jobs))
	var running sync.WaitGroup
	for _, l := range lanes {
		_ = l.take(ctx) // The lane finds a cancellation for itself.
		running.Go(func() { w.runLane(ctx, l, results, deadLetter) })
	}
	running.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return results, nil
}

func (w *Writer) runLane(ctx context.Context, l *lane, results []Result, deadLetter DeadLetter) {
	left := len(l.jobs)
	defer func() {
		w.dequeue(l)
		w.addLoad(-left, 0)
	}()
	if l.awaitEarlier(ctx) != nil {
		return
	}
	var blocker error
	for _, j := range l.jobs {
		began := time.Now()
		var result Result
		if blocker != nil {
			result = j.failed(reject(ClassSkipped, "not sent, because an earlier message for the same record failed: %v", blocker))
		} else {
			result = j.run(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		w.observer.Finished(result, time.Since(began))
		if result.Err != nil && blocker == nil && deadLetter != nil {
			l.rest()
			if err := deadLetter(ctx, j.index, result); err != nil {
				result.Err = fmt.Errorf("%w; error_output did not take the report: %v", result.Err, err)
			} else {
				result.Reported = true
			}
		}
		if blocker == nil && !result.Done() {
			blocker = result.Err
			j.rememberNack()
		}
		results[j.index] = result
		left--
		w.addLoad(-1, 0)
	}
}

func (w *Writer) addLoad(inFlight, held int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight += inFlight
	w.held += held
	w.observer.Load(w.inFlight, w.held)
}

// nackedMessage is what a replay needs to know of the message's earlier passes.
type nackedMessage struct {
	count                    int
	at                       time.Time
	newID                    string
	createDoubt, updateDoubt *doubt
}

func (j *job) rememberNack() {
	j.w.nacked.put(j.fingerprint, nackedMessage{j.replays + 1, time.Now(), j.newID, j.createDoubt, j.updateDoubt})
}

// resumeReplay slows down a message that comes round again, which inputs do at once and for ever, and gives it back
// its doubts, so that the replay is no blind repeat.
func (j *job) resumeReplay(ctx context.Context) error {
	earlier, ok := j.w.nacked.get(j.fingerprint)
	if !ok {
		return nil
	}
	j.w.nacked.forget(j.fingerprint)
	policy := j.w.client.RetryPolicy()
	longest := policy.MaxInterval
	if !j.fromKafka {
		// This may be another message with the same content, so it is given the benefit of the doubt.
		if longest = min(longest, time.Second); time.Since(earlier.at) > time.Minute {
			return nil
		}
	}
	j.replays = earlier.count
	if earlier.createDoubt != nil || earlier.updateDoubt != nil {
		j.newID, j.createDoubt, j.updateDoubt = earlier.newID, earlier.createDoubt, earlier.updateDoubt
	}
	const maxDoublings = 16
	wait := min(longest, policy.InitialInterval<<min(earlier.count-1, maxDoublings))
	return j.lane.sleep(ctx, time.Until(earlier.at.Add(wait)))
}

// errAgain asks for another try at once. Nothing has failed.
var errAgain = errors.New("to be continued")
