package supervise

import (
	"time"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

// build is one making of a stream from its config, and the stream's life until the next. Supervisor.mu guards it.
type build struct {
	id       string
	began    time.Time
	replaces bool // an earlier build of the stream

	settled chan struct{}
	whole   bool // set before settled is closed

	failure   *status.Failure
	inherited bool   // the failure is the earlier build's, and stands until this one has succeeded
	unlist    func() // takes the failure out of the process's status
}

func newBuild(id string, earlier *build) *build {
	b := &build{id: id, began: time.Now(), replaces: earlier != nil, settled: make(chan struct{})}
	if earlier != nil && earlier.failure != nil {
		b.failure, b.inherited, b.unlist = earlier.failure, true, earlier.unlist
	}
	return b
}

// settle says whether all of the stream was built. The first word stands.
func (b *build) settle(whole bool) {
	select {
	case <-b.settled:
	default:
		b.whole = whole
		close(b.settled)
	}
}

func (b *build) hasFailed() bool { return b.failure != nil && !b.inherited }

// show tells anyone who can reach the HTTP port, so cause must quote no row.
func (b *build) show(component, cause string) {
	b.hide()
	b.failure = &status.Failure{Stream: b.id, Component: component, Message: live.Process.Public(cause), Since: time.Now().UTC()}
	b.unlist = live.Process.JoinFailure(b.failure)
}

func (b *build) hide() {
	if b.failure != nil {
		b.unlist()
	}
	b.failure, b.inherited = nil, false
}

func (b *build) forgetEarlierFailure() {
	if b.inherited {
		b.hide()
	}
}
