package apply

import (
	"context"
	"errors"
)

// Target is one of the instance's write APIs, for messages of type M. It must be safe for concurrent use.
type Target[M any] interface {
	// Start logs in and checks the settings against the instance. It writes nothing.
	Start(ctx context.Context) error
	// Plan makes no request.
	Plan(message M) Plan
	// Probe finds out whether the instance is serving a table, without writing. It returns nil if it cannot tell.
	Probe(ctx context.Context, table string) error
	// Carrier is asked for once.
	Carrier() Carrier
}

// ErrPermanent marks a failure of Start that no retry can mend.
var ErrPermanent = errors.New("cannot write to ServiceNow")

// Plan is what a Writer needs to know of a message.
type Plan struct {
	Write Write
	// Invalid rejects the message untried. It still takes its place among those that share its Keys.
	Invalid error
	// Messages that share any of their Keys are written one at a time, in order.
	Keys []string
	// Parts maps each thing that messages of other keys may write too, such as a shared host, to what this one says of it. The
	// message waits for earlier ones that say something else.
	Parts map[string]string
	// Table is the reach of an outage: one that holds a table's writes does not hold another's.
	Table string
	// Record names what is written, so that many messages for one bad record do not pass for an outage.
	Record string
	// Verb is what a failure counts against until the first request is sent.
	Verb Verb
	// Fingerprint is the same for a message and its replays. Unless it is Unique, other messages may have it too.
	Fingerprint string
	Unique      bool
}

// Write is one message on its way through a Target. Only one goroutine uses it.
type Write interface {
	// Try returns nil once the write is proven, and a *Rejection if it never will be. After any other error it is called
	// again, with the same sender.
	Try(ctx context.Context, sender *Sender) error
	// Finish says what became of the message. rejection is nil if Try succeeded; if not, Try may never have been called.
	Finish(sent Sent, rejection *Rejection) Result
}

// Verb groups writes as ACLs do, since a user can lose the right to one and keep the others.
type Verb int

// The verbs.
const (
	VerbCreate Verb = iota
	VerbUpdate
	VerbDelete
	verbs
)
