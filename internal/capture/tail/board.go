package tail

import (
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// board is where the Audit puts what it has read, and where tables take it from without waiting.
type board struct {
	capacity int
	// changed wakes the tables, and asked the Audit.
	changed wait.Broadcast
	asked   wait.Wakeup

	mu sync.Mutex
	// readers counts the tables that follow deletes now.
	readers int
	state   auditState
	recent  recentDeletions
	backlog backlog
}

// auditState is what the last poll of the audit found.
type auditState struct {
	// answered is false until there is anything to say.
	answered bool
	// failure needs a person.
	failure error
	// emptyAsOf is set while the audit has no rows at all.
	emptyAsOf servicenow.Stamp
	// Once it is readable, it has been read up to head, and no more is expected before settled.
	readable      bool
	head, settled servicenow.Stamp
	// byClass says that it can be queried by class.
	byClass bool
}

// auditView is what the board has for one table.
type auditView struct {
	auditState
	// The board holds every deletion from base on. Older ones are a backlog, to be asked for.
	base servicenow.Stamp
	// fresh are new since the last view, and settling are past the window.
	fresh, settling []emit.Deletion
	// next is where the next view starts.
	next int64
}

func (b *board) update(change func(*auditState)) {
	b.mu.Lock()
	change(&b.state)
	b.mu.Unlock()
	b.changed.Notify()
}

func (b *board) current() auditState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state
}

// join makes the Audit try again at once if it has failed.
func (b *board) join() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers++
	if b.state.failure != nil {
		b.state = auditState{}
	}
	b.asked.Raise()
}

func (b *board) leave() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readers--
}

// hasReaders forgets the state when there are none, since the Audit then stops.
func (b *board) hasReaders() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.readers == 0 {
		b.state = auditState{}
	}
	return b.readers > 0
}

// restartAt forgets the recent deletions.
func (b *board) restartAt(base servicenow.Stamp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent.restartAt(base)
}

// add takes deletions that were found with the audit read up to head.
func (b *board) add(found []deletion, head servicenow.Stamp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range found {
		if !b.recent.add(d, b.capacity) {
			// This stretch is read as a backlog once it is past the window: later, but nothing is lost.
			b.recent.restartAt(max(d.Stamp, head) + 1)
		}
	}
}

func (b *board) recentCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.recent.list)
}

func (b *board) dropBefore(base servicenow.Stamp) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.recent.dropBefore(base)
	b.backlog.expire(b.capacity)
}

// view returns a table's deletions from a stamp on. None settles while the table still has a backlog before them.
func (b *board) view(table string, from servicenow.Stamp, next int64) auditView {
	b.mu.Lock()
	defer b.mu.Unlock()
	v := auditView{auditState: b.state, base: b.recent.base, next: b.recent.next}
	settles, start := from >= v.base && v.settled > from, next
	if settles {
		start = 0
	}
	for _, d := range b.recent.since(start) {
		switch {
		case d.Stamp < from || !slices.Contains(d.classes, table):
		case settles && d.Stamp < v.settled:
			v.settling = append(v.settling, d.Deletion)
		case d.serial >= next:
			v.fresh = append(v.fresh, d.Deletion)
		}
	}
	return v
}

func (b *board) hasBacklogFrom(from servicenow.Stamp) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state.readable && from < min(b.recent.base, b.state.settled)
}

// pageAt returns the piece of the backlog that goes on from a position. If that has not been read, it is asked for.
func (b *board) pageAt(at checkpoint.Position) (*auditPage, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at.Stamp >= min(b.recent.base, b.state.settled) {
		return nil, false
	}
	found := b.backlog.find(at)
	if found == nil && !slices.Contains(b.backlog.wanted, at) {
		b.backlog.wanted = append(b.backlog.wanted, at)
		b.asked.Raise()
	}
	return found, found != nil
}

// nextGap returns the next piece of the backlog to read. It ends where the recent deletions begin, or the window does.
func (b *board) nextGap() (from, until checkpoint.Position, wanted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.backlog.nextGap(min(b.recent.base, b.state.settled))
}

func (b *board) addPage(s *auditPage) {
	b.mu.Lock()
	b.backlog.add(s, b.capacity)
	b.mu.Unlock()
	b.changed.Notify()
}
