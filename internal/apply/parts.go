package apply

import (
	"context"
	"sync"
)

// parts keeps messages of different keys in order where they write the same thing; see Plan.Parts.
type parts struct {
	mu sync.Mutex
	// runs holds the open runs of each part, oldest first. Only the first is ready.
	runs map[string][]*run
}

// run is consecutive messages that say the same of one part, so that their order does not matter.
type run struct {
	part, content string
	ready         chan struct{}
	open          int
	// stops holds, by batch, a failure in this run that was nacked, and stoppedBy one in an earlier run. Its replay would
	// otherwise land on top of what the batch goes on to write.
	stops, stoppedBy map[batchID]error
}

// batchID tells the batches in flight apart.
type batchID int64

// place is a message's runs.
type place struct {
	batch batchID
	runs  []*run
}

// join queues a message behind those that have joined. It must leave.
func (ps *parts) join(batch batchID, contents map[string]string) place {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := place{batch: batch}
	for part, content := range contents {
		runs := ps.runs[part]
		if len(runs) == 0 || runs[len(runs)-1].content != content {
			runs = append(runs, &run{part: part, content: content, ready: make(chan struct{})})
			ps.runs[part] = runs
			if len(runs) == 1 {
				close(runs[0].ready)
			}
		}
		last := runs[len(runs)-1]
		last.open++
		p.runs = append(p.runs, last)
	}
	return p
}

// leave lets later runs go on. nacked is the message's failure, if it is to come again.
func (ps *parts) leave(p place, nacked error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, r := range p.runs {
		r.open--
		if nacked != nil {
			r.stop(p.batch, nacked)
		}
		ps.advance(r.part)
	}
}

func (ps *parts) advance(part string) {
	runs := ps.runs[part]
	for ; len(runs) > 0 && runs[0].open == 0; runs = runs[1:] {
		if len(runs) > 1 {
			runs[1].stoppedBy = runs[0].stops
			close(runs[1].ready)
		}
	}
	if ps.runs[part] = runs; len(runs) == 0 {
		delete(ps.runs, part)
	}
}

func (r *run) stop(batch batchID, cause error) {
	if r.stops == nil {
		r.stops = map[batchID]error{}
	}
	r.stops[batch] = cause
}

// await returns once earlier runs have ended, with any failure that stops the message, or once ctx has. It calls beforeWait if
// it has to wait.
func (p place) await(ctx context.Context, beforeWait func()) (blocker error) {
	for _, r := range p.runs {
		select {
		case <-r.ready:
		default:
			beforeWait()
		}
		select {
		case <-r.ready:
		case <-ctx.Done():
			return nil
		}
		if cause := r.stoppedBy[p.batch]; cause != nil {
			blocker = cause
		}
	}
	return blocker
}
