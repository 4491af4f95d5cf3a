package live

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
)

// longWait is how long another output may take over reports before that shows.
const longWait = 5 * time.Second

// Output is a running writer. Set its fields before it joins.
type Output struct {
	Stream, Label string
	Client        *servicenow.Client
	Tables        []string
	Writer        Writer

	mu       sync.Mutex
	writes   map[string]int64
	inFlight int
	// unconnected is why the output has not started, and waits are those for other outputs.
	unconnected *status.Hold
	waits       members[status.Hold]
}

// Writer is an apply.Writer of any kind of message.
type Writer interface {
	Held() []apply.Held
	RejectHeld(ctx context.Context) int
}

// Count notes what became of one message.
func (o *Output) Count(outcome apply.Outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.writes == nil {
		o.writes = map[string]int64{}
	}
	o.writes[string(outcome)]++
}

// SetInFlight notes how many messages have no outcome yet.
func (o *Output) SetInFlight(messages int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.inFlight = messages
}

// Connected notes the result of a try at starting.
func (o *Output) Connected(failure error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if failure == nil {
		o.unconnected = nil
		return
	}
	o.unconnected = cmp.Or(o.unconnected, &status.Hold{Since: time.Now()})
	o.unconnected.Message = "cannot start: " + failure.Error()
}

// Reporting notes that messages wait for the output with a label to take their reports, until over is called.
func (o *Output) Reporting(messages int, label string) (over func()) {
	reason := "waiting for the output " + label + " to take reports; look for its errors in the log"
	return o.waits.add(&status.Hold{Messages: messages, Message: reason, Since: time.Now()})
}

// holds has one for each table and reason, the oldest first.
func (o *Output) holds() []status.Hold {
	var each []status.Hold
	for _, held := range o.Writer.Held() {
		each = append(each, status.Hold{Table: held.Table, Messages: 1, Message: held.Reason, Since: held.Since})
	}
	for _, waiting := range o.waits.all() {
		if time.Since(waiting.Since) >= longWait {
			each = append(each, *waiting)
		}
	}
	o.mu.Lock()
	if o.unconnected != nil {
		each = append(each, *o.unconnected)
	}
	o.mu.Unlock()
	slices.SortFunc(each, func(a, b status.Hold) int { return a.Since.Compare(b.Since) })
	holds := []status.Hold{}
	for _, next := range each {
		next.Message, next.Since = WithoutURLSecrets(next.Message), next.Since.UTC().Truncate(time.Second)
		if at := slices.IndexFunc(holds, func(h status.Hold) bool { return h.Table == next.Table && h.Message == next.Message }); at >= 0 {
			holds[at].Messages += next.Messages
		} else {
			holds = append(holds, next)
		}
	}
	return holds
}

func (o *Output) describe() status.Output {
	described := status.Output{
		Stream: o.Stream, Label: o.Label, Instance: o.Client.Host(), Tables: append([]string{}, o.Tables...),
		Writes: map[string]int64{}, Held: o.holds(),
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.Copy(described.Writes, o.writes)
	described.InFlight = o.inFlight
	return described
}
