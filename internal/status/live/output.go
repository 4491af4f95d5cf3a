package live

import (
	"maps"
	"sync"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
)

// Output is a running writer. Set its fields before it joins.
type Output struct {
	Stream, Label string
	Client        *servicenow.Client
	Tables        []string

	mu       sync.Mutex
	writes   map[string]int64
	inFlight int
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

func (o *Output) describe() status.Output {
	described := status.Output{
		Stream: o.Stream, Label: o.Label, Instance: o.Client.Host(), Tables: append([]string{}, o.Tables...),
		Writes: map[string]int64{}, Held: []status.Hold{},
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	maps.Copy(described.Writes, o.writes)
	described.InFlight = o.inFlight
	return described
}
