package copies

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/replicate"
)

// log is a topic on one cluster. A Hermes topic is two of them.
type log struct {
	endpoint *replicate.Endpoint
	// cluster is nil if it cannot be reached.
	cluster *cluster
	name    string
	topic   inspect.Topic
	// err is the first failure, after which the log is left alone.
	err error

	// starts are the oldest records' offsets, next those to read on from, and ends those to stop at.
	starts, next, ends inspect.Offsets
}

func (l *log) String() string { return l.name + " on " + l.endpoint.Label }

// isOpen reports whether there is more to be learnt from it.
func (l *log) isOpen() bool { return l.cluster != nil && l.err == nil && l.topic.Exists() }

// isKnown reports whether all that it holds has been seen, which an absent topic's has.
func (l *log) isKnown() bool { return l.cluster != nil && l.err == nil }

func (l *log) mark() []byte { return kafkaio.LoopMark(l.cluster.identity, l.name) }

func (l *log) describe(ctx context.Context) {
	if l.cluster != nil {
		topics, err := l.cluster.Topics(ctx, l.name)
		l.topic, l.err = topics[l.name], cmp.Or(err, topics[l.name].Err)
	}
}

// ask leaves the offsets nil if it fails.
func (l *log) ask(ctx context.Context, question func(*inspect.Cluster, context.Context, string) (inspect.Offsets, error)) (offsets inspect.Offsets) {
	if l.isOpen() {
		offsets, l.err = question(l.cluster.Cluster, ctx, l.name)
	}
	return offsets
}

// seek passes over the records that are all stamped before since.
func (l *log) seek(ctx context.Context, since time.Time) {
	l.starts = l.ask(ctx, (*inspect.Cluster).Starts)
	l.next = l.ask(ctx, func(c *inspect.Cluster, ctx context.Context, topic string) (inspect.Offsets, error) {
		return c.FirstSince(ctx, topic, since)
	})
}

// measure fixes how far the next read goes.
func (l *log) measure(ctx context.Context) { l.ends = l.ask(ctx, (*inspect.Cluster).Ends) }

// endsBefore reports whether an open transaction keeps a read from coming as far as written.
func (l *log) endsBefore(written inspect.Offsets) bool {
	for partition, end := range l.ends {
		if end < written[partition] {
			return true
		}
	}
	return false
}

func (l *log) read(ctx context.Context, each func(*kgo.Record) error, done func(int)) {
	if l.isOpen() {
		l.err = l.cluster.Read(ctx, l.name, l.next, l.ends, each, done)
	}
}

// isTrimmed reports whether any record has been removed from the front.
func (l *log) isTrimmed() bool {
	for _, start := range l.starts {
		if start > 0 {
			return true
		}
	}
	return false
}
