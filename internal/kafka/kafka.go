// Package kafka is the consumer and the producer that the kafka_franz and Hermes components share.
//
// The consumer hands out one unacknowledged batch per partition and commits only what was acknowledged. At a handover
// or a stop it recalls that batch's Loan, and commits what is left of it as a remainder. The producer holds a write until
// each record is stored or is itself refused, so that an outage never looks like a bad record.
package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Logger is the part of a log that this package writes to.
type Logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}

// MetadataAge sets how often metadata is refreshed. It lowers the floor between refreshes too, since franz-go's
// own 5 s delays recovery from every leader change and refuses a shorter maximum.
func MetadataAge(maxAge time.Duration) []kgo.Opt {
	return []kgo.Opt{kgo.MetadataMaxAge(maxAge), kgo.MetadataMinAge(min(maxAge, time.Second))}
}

// ClientLog passes franz-go's own warnings on at debug level. They repeat on every retry, and components report the
// failures that matter in their own words.
func ClientLog(debugf func(format string, args ...any)) kgo.Opt {
	return kgo.WithLogger(clientLog(debugf))
}

type clientLog func(format string, args ...any)

func (clientLog) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (debugf clientLog) Log(_ kgo.LogLevel, msg string, keyvals ...any) {
	debugf("Kafka client: %s %v", msg, keyvals)
}

// RecordSize is the size of a record's key, value and headers.
func RecordSize(r *kgo.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}
