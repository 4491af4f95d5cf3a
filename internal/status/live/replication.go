package live

import (
	"cmp"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/status"
)

// idleAfter is how long a replication without lag counts as running after its last message.
const idleAfter = time.Minute

// Replication is the copying of one topic. It outlives the streams that do the work, so its statistics survive their restarts.
type Replication struct {
	ends status.Ends

	mu              sync.Mutex
	inactive        bool
	failure         string
	seen            Observation
	troubleSince    time.Time
	movedAt         time.Time
	messages, bytes int64
	minutes         minutes
}

// Observation is what a running stream sees of a replication.
type Observation struct {
	// State is empty while all is well.
	State string
	// Error must quote no record.
	Error, Side string
	Warnings    []string
	Lag         int64
	// Messages and Bytes were copied since the last Observation.
	Messages, Bytes int64
}

// NewReplication returns one that is active and connecting.
func NewReplication(ends status.Ends) *Replication {
	return &Replication{ends: ends, seen: Observation{State: status.StateConnecting}}
}

// SetActive switches it on or off. One that is off has no error.
func (r *Replication) SetActive(active bool) {
	r.change(func() {
		if r.inactive == active {
			r.failure, r.seen = "", Observation{State: status.StateConnecting}
		}
		r.inactive = !active
	})
}

// SetFailure says why its stream cannot be built or has stopped, or with nil that this is over. The text is shown to anyone
// who can reach the HTTP port.
func (r *Replication) SetFailure(err error) {
	r.change(func() {
		r.failure = ""
		if err != nil {
			r.failure = err.Error()
		}
	})
}

// Observe takes the latest news from its stream.
func (r *Replication) Observe(seen Observation) {
	r.change(func() {
		r.seen, r.messages, r.bytes = seen, r.messages+seen.Messages, r.bytes+seen.Bytes
		if seen.Messages > 0 {
			r.movedAt = time.Now()
			r.minutes.add(r.movedAt, seen.Messages, seen.Bytes)
		}
	})
}

// change keeps the time at which trouble began for as long as there is any, whatever its words.
func (r *Replication) change(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
	switch {
	case r.inactive || r.failure == "" && r.seen.Error == "":
		r.troubleSince = time.Time{}
	case r.troubleSince.IsZero():
		r.troubleSince = time.Now().UTC().Truncate(time.Second)
	}
}

// Describe says how it stands now.
func (r *Replication) Describe() status.Replication { return r.describe(time.Now()) }

func (r *Replication) describe(now time.Time) status.Replication {
	r.mu.Lock()
	defer r.mu.Unlock()
	d := status.Replication{
		Name: r.ends.Title(), Ends: r.ends, Active: !r.inactive, State: status.StateInactive, ErrorSince: r.troubleSince,
		Messages: r.messages, Bytes: r.bytes,
	}
	d.MinutesFrom, d.MessagesPerMinute, d.BytesPerMinute = r.minutes.upTo(now)
	if r.inactive {
		return d
	}
	healthy := status.StateIdle
	if r.seen.Lag > 0 || now.Sub(r.movedAt) < idleAfter {
		healthy = status.StateRunning
	}
	d.State, d.Error, d.ErrorSide = cmp.Or(r.seen.State, healthy), r.seen.Error, r.seen.Side
	if r.failure != "" {
		d.State, d.Error, d.ErrorSide = status.StateFailed, r.failure, status.SideStream
	}
	d.Error, d.Warnings, d.Lag = WithoutURLSecrets(d.Error), r.seen.Warnings, r.seen.Lag
	return d
}
