package kafka

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// silentAfter is how long a question may go unanswered before status says so. Timeouts take far longer.
	silentAfter = 3500 * time.Millisecond
	// turnAwayAfter is how long the usual broker gets before the others are asked.
	turnAwayAfter = 5 * time.Second
)

var errSilent = fmt.Errorf("%w: they do not answer (check that they are up, and that no firewall blocks their ports)", ErrUnreachable)

// lookout asks a cluster the same question every few seconds. It keeps to one broker, so that a look costs one request
// on one connection. One goroutine looks, and any may call silence.
type lookout struct {
	question
	usual *int32
}

func (l *lookout) look(ctx context.Context, client *kgo.Client, request *kmsg.MetadataRequest) (clusterInfo, error) {
	defer l.ask()()
	if l.usual != nil {
		again := *request // The client sets its version, perhaps after it has timed out.
		if info, err := ask(ctx, client.Broker(int(*l.usual)), &again, turnAwayAfter); err == nil {
			return info, nil
		}
		l.usual = nil
	}
	info, err := askAnyBroker(ctx, client, request)
	if brokers := brokersInUse(info); len(brokers) > 0 {
		l.usual = &brokers[rand.N(len(brokers))]
	}
	return info, err
}

// brokersInUse are the topics' leaders, to which a client needs connections anyway, or else all.
func brokersInUse(info clusterInfo) (brokers []int32) {
	for _, topic := range info.topics {
		brokers = slices.AppendSeq(brokers, maps.Values(topic.leaders))
	}
	if len(brokers) == 0 {
		return info.brokers
	}
	return brokers
}

// question notices that a cluster is taking too long to answer, as one does whose packets are dropped.
type question struct{ askedAt atomic.Pointer[time.Time] }

func (q *question) ask() (answered func()) {
	q.askedAt.Store(new(time.Now()))
	return func() { q.askedAt.Store(nil) }
}

func (q *question) silence() error {
	if at := q.askedAt.Load(); at != nil && time.Since(*at) >= silentAfter {
		return errSilent
	}
	return nil
}
