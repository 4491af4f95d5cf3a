package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/hermesoutput"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

// Arrival is a message at an output of a Preview.
type Arrival struct {
	// Output names it for a person.
	Output   string
	Body     []byte
	Metadata map[string]string
	// Flagged is the failure of a processor, which by itself stops no message.
	Flagged error
	// Refused says why the output would not take the message.
	Refused error
	// Record is set if it would go to Kafka or Hermes, and Write if the output writes to an instance.
	Record *kgo.Record
	Write  *apply.Rehearsed
}

// destination is an output of a Preview. It has at most one of encoding and writer.
type destination struct {
	name     string
	rejects  bool
	encoding *kafkaio.Encoding
	writer   writeoutput.Rehearsal
}

func newDestination(c Component, log Log) (*destination, error) {
	d := &destination{name: c.Name, rejects: c.Name == "reject"}
	if c.Label != "" {
		d.name = c.String()
	}
	switch {
	case c.Writer() != nil:
		conf, err := c.Parse(c.Writer().Spec())
		if err != nil {
			return nil, err
		}
		d.writer, err = c.Writer().Rehearse(conf, log)
		return d, err
	case slices.Contains(KafkaNames, c.Name):
		sink, err := newSink(c)
		if err != nil {
			return nil, err
		}
		d.encoding = &sink.encoding
	case c.Name == "servicenow_hermes":
		conf, err := c.Parse(hermesoutput.Spec())
		if err != nil {
			return nil, err
		}
		parsed, err := hermesoutput.Parse(conf)
		d.encoding = new(parsed.Encoding())
		return d, err
	}
	return d, nil
}

func (d *destination) arrivals(ctx context.Context, batch Batch) ([]Arrival, error) {
	arrivals := make([]Arrival, len(batch))
	for i, msg := range batch {
		a := &arrivals[i]
		*a = Arrival{Output: d.name, Metadata: map[string]string{}, Flagged: msg.GetError()}
		a.Body, a.Refused = msg.AsBytes()
		_ = msg.MetaWalk(func(key, value string) error { // It fails only if this does.
			a.Metadata[key] = value
			return nil
		})
		if d.rejects {
			a.Refused = cmp.Or(a.Flagged, errors.New("it reaches a reject output"))
		}
	}
	if d.encoding != nil {
		records, refused := d.encoding.Preview(batch)
		for i := range arrivals {
			if arrivals[i].Refused = refused[i]; refused[i] == nil {
				arrivals[i].Record = &records[i]
			}
		}
	}
	if d.writer != nil {
		writes, err := d.writer.Try(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i := range arrivals {
			arrivals[i].Write, arrivals[i].Refused = &writes[i], writes[i].Result.Err
		}
	}
	return arrivals, nil
}
