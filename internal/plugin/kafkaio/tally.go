package kafkaio

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
)

type topicTally struct {
	messages, bytes int64
	rejection       error // in the topic's last write
	sources         map[*kafka.Topic]bool
}

func (out *Output) tallyOf(topic string) *topicTally {
	if out.topics[topic] == nil {
		out.topics[topic] = &topicTally{sources: map[*kafka.Topic]bool{}}
	}
	return out.topics[topic]
}

func (out *Output) noteSources(p *pending) {
	for topic, source := range p.sources {
		out.tallyOf(topic).sources[source] = true
	}
}

func (out *Output) tally(p *pending, rejected map[*kgo.Record]error) {
	out.noteSources(p)
	for topic := range p.partitions {
		out.tallyOf(topic).rejection = nil
	}
	var (
		topic string
		t     *topicTally
	)
	for _, r := range p.records {
		if r.Topic != topic {
			topic, t = r.Topic, out.tallyOf(r.Topic)
		}
		if err := rejected[r]; err != nil {
			t.rejection = err
		} else {
			t.messages, t.bytes = t.messages+1, t.bytes+int64(kafka.RecordSize(r))
		}
	}
}

// Expect makes a topic show in Status before anything has been written to it.
func (out *Output) Expect(topic string) {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.tallyOf(topic)
}

// Status reports on each topic written to, in order of name. Lag, and trouble with reading, are those of the Kafka
// topics that feed it. Until a topic is known, the connection is reported under an empty name.
func (out *Output) Status() []kafka.TopicStatus {
	out.mu.Lock()
	defer out.mu.Unlock()
	holds := map[string]error{}
	for _, p := range out.held.All() {
		out.noteSources(p)
		for topic := range p.partitions {
			if out.tallyOf(topic); !p.ended() {
				holds[topic] = p.write.Problem()
			}
		}
	}
	if len(out.topics) == 0 {
		return []kafka.TopicStatus{{Err: out.connectErr}}
	}
	var all []kafka.TopicStatus
	for _, topic := range slices.Sorted(maps.Keys(out.topics)) {
		t := out.topics[topic]
		s := kafka.TopicStatus{Topic: topic, Messages: t.messages, Bytes: t.bytes, Err: cmp.Or(out.connectErr, holds[topic])}
		for source := range t.sources {
			read := source.Status()
			s.Lag, s.Err = s.Lag+read.Lag, cmp.Or(s.Err, read.Err)
		}
		if s.Lag > 0 {
			s.Err = cmp.Or(s.Err, t.rejection)
		}
		all = append(all, s)
	}
	return all
}
