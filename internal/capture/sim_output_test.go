package capture_test

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/snconnect/snconnect/internal/capture/emit"
)

// modelRun judges one life of the reader.
type modelRun struct {
	*model
	// highest is the highest n written in this life, and ackedHere the highest acknowledged.
	highest, ackedHere map[rowKey]int
	deleted            map[rowKey]bool
	unacked            []*emit.Batch
}

func (m *model) newRun() *modelRun {
	return &modelRun{model: m, highest: map[rowKey]int{}, ackedHere: map[rowKey]int{}, deleted: map[rowKey]bool{}}
}

func numberOf(event emit.Event) int {
	if event.Operation == emit.OpDelete {
		return gone
	}
	n, _ := strconv.Atoi(delivered{Event: event}.field("n"))
	return n
}

// handedOut is "no duplicates in an undisturbed run, nor across a clean restart".
func (r *modelRun) handedOut(batch *emit.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unacked = append(r.unacked, batch)
	plan := r.sim.plan
	undisturbed := !plan.Crashes && !plan.CacheFails && plan.Lag == 0 && plan.Remembered == 0 && (plan.BadAnswers == 0 || !plan.Restarts)
	for _, event := range batch.Events {
		r.messages++
		r.checkResentDelete(batch, event)
		r.sentAgain(batch.Table.Alias, event.ID)
		if r.mayBeResent(batch.Table.Alias, event) {
			continue
		}
		version := strconv.Itoa(numberOf(event))
		if event.Operation == emit.OpDelete {
			version = fmt.Sprint("delete at ", event.Stamp, event.ModCount)
		}
		message := [3]string{batch.Table.Alias, event.ID, version}
		// A run that starts while the audit fails cannot tell which deletes the one before it sent.
		excused := event.Operation == emit.OpDelete && plan.Restarts && plan.Failing == audit
		if r.model.handedOut[message] && !excused && undisturbed && !r.byID[event.ID].restored {
			r.violate("duplicate: %v", message)
		}
		r.model.handedOut[message] = true
	}
}

// written is "order by key".
func (r *modelRun) written(alias string, event emit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, n, plan := rowKey{alias, event.ID}, numberOf(event), r.sim.plan
	r.sim.trace("output %s %s %s n=%d", alias, event.Operation, event.ID, n)
	r.last[key] = n
	switch {
	case plan.Lag > 0 && plan.Remembered > 0: // What was forgotten cannot be told from news.
	case n == gone:
		// A resend's delete may stand for a row that has only left the filter, or is not committed yet.
		mayReturn := r.mayBeResent(alias, event) && !r.byID[event.ID].deleted
		r.deleted[key] = r.deleted[key] || (event.ModCount < 0 && !mayReturn)
	case n < r.highest[key]:
		r.violate("%v: n=%d came after n=%d", key, n, r.highest[key])
	case r.deleted[key] && !r.byID[event.ID].restored:
		r.violate("%v: n=%d came after its delete", key, n)
	default:
		r.highest[key] = n
	}
}

func (r *modelRun) acknowledged(batch *emit.Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unacked = slices.DeleteFunc(r.unacked, func(other *emit.Batch) bool { return other == batch })
	for _, event := range batch.Events {
		key := rowKey{batch.Table.Alias, event.ID}
		r.acked[key] = max(r.acked[key], numberOf(event))
		r.ackedHere[key] = max(r.ackedHere[key], numberOf(event))
		r.acknowledgedAgain(key)
	}
}
