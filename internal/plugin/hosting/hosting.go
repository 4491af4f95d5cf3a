// Package hosting connects a component to the program that runs its stream.
//
// Benthos gives a component no way to end its stream with a failure. A program that runs several streams publishes a Host, and
// decides what a failure ends. Without one it goes to package fatal, which ends the snconnect binary.
package hosting

import (
	"context"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/fatal"
)

// StopLinger is long enough for a forced stop that has reached a processor to reach the output too.
const StopLinger = 500 * time.Millisecond

// Stream is a component's view of the stream that it was built for.
type Stream interface {
	// Fail reports a failure that no retry can mend, and does not block. The caller logs it as well, and holds its messages
	// until it is stopped.
	Fail(err error)
	// Built waits until the whole stream exists, and returns service.ErrEndOfInput if it never will. Benthos starts an input
	// before it builds the output, and leaves it running if that fails. It would keep partitions and checkpoints for good.
	// A host may also keep it waiting, to find out whether a stream can be built before it stops the one that this replaces.
	Built(ctx context.Context) error
}

// Host gives each component its Stream.
type Host func(component *service.Resources) Stream

type hostKey struct{}

// Publish makes h the host of the components that share res and have yet to be built. For a stream from a
// service.StreamBuilder, call it with the stream's Resources before Run.
func (h Host) Publish(res *service.Resources) { res.SetGeneric(hostKey{}, h) }

// StreamOf is for a component's constructor: after a reload, the same res would lead to the stream's successor.
func StreamOf(res *service.Resources) Stream {
	if host, published := res.GetGeneric(hostKey{}); published {
		return host.(Host)(res)
	}
	return OnFailure(fatal.Report)
}

// OnFailure is the Stream of a host that only wants to hear of failures.
type OnFailure func(error)

// Fail calls f.
func (f OnFailure) Fail(err error) { f(err) }

// Built does not wait.
func (OnFailure) Built(context.Context) error { return nil }
