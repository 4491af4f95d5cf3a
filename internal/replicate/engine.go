package replicate

import (
	"time"

	"github.com/snconnect/snconnect/internal/status/live"
)

// Engine makes the streams that do the copying.
type Engine interface {
	// Build loads the certificates and checks every setting. The stream connects to nothing until it is started.
	Build(r *Replication, shown *live.Replication) (Stream, error)
	// Forget withdraws the metrics that a replication's stopped streams have left.
	Forget(name string)
}

// Stream is one run of one replication.
type Stream interface {
	Start()
	// Failed yields a failure that the stream will not get over.
	Failed() <-chan error
	// LocalClusterID is how the loop guard knows its local cluster. It is empty until that has been reached.
	LocalClusterID() string
	// Stop commits what has been copied. It must be called, whether or not the stream was started.
	Stop(within time.Duration)
}

// Logger takes what people are told.
type Logger interface {
	live.Logger
	Errorf(format string, args ...any)
}
