package kafkaio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

type topicTally struct {
	rejection error // in the topic's last write
	sources   map[*kafka.Topic]bool
	links     map[string]*Link // by source
}

// Link counts what has been written to one topic from another. Source is empty for messages that no Kafka input read.
type Link struct {
	Source, Destination string
	Messages, Bytes     int64
}

func (out *Output) tallyOf(topic string) *topicTally {
	if out.topics[topic] == nil {
		out.topics[topic] = &topicTally{sources: map[*kafka.Topic]bool{}, links: map[string]*Link{}}
	}
	return out.topics[topic]
}

func (out *Output) linkOf(p *pending, topic string) *Link {
	t, name := out.tallyOf(topic), ""
	if source := p.sources[topic]; source != nil {
		t.sources[source], name = true, source.Name
	}
	if t.links[name] == nil {
		t.links[name] = &Link{Source: name, Destination: topic}
	}
	return t.links[name]
}

func (out *Output) tally(p *pending, rejected map[*kgo.Record]error) {
	for topic := range p.partitions {
		out.linkOf(p, topic)
		out.tallyOf(topic).rejection = nil
	}
	link := &Link{}
	for _, r := range p.records {
		if r.Topic != link.Destination {
			link = out.linkOf(p, r.Topic)
		}
		if err := rejected[r]; err != nil {
			out.tallyOf(r.Topic).rejection = err
		} else {
			link.Messages, link.Bytes = link.Messages+1, link.Bytes+int64(kafka.RecordSize(r))
		}
	}
}

// holds says by topic what holds writes up. The caller holds mu.
func (out *Output) holds() map[string]error {
	holds := map[string]error{}
	for p := range out.writing {
		holdup := p.write.Holdup()
		for topic := range p.partitions {
			out.linkOf(p, topic)
			holds[topic] = cmp.Or(holds[topic], holdup)
		}
	}
	return holds
}

// Topic is the one that every message goes to, and empty if that depends on the message.
func (out *Output) Topic() string {
	name, constant := out.cfg.Encoding.Topic.Constant()
	if !constant {
		return ""
	}
	topic, _ := out.cfg.Encoding.Destination(name) // ReadEncoding has checked it.
	return topic
}

// Links lists what has been or is being written, and says by destination what holds writes up.
func (out *Output) Links() (links []Link, holds map[string]error) {
	out.mu.Lock()
	defer out.mu.Unlock()
	holds = out.holds()
	for _, t := range out.topics {
		for _, link := range t.links {
			links = append(links, *link)
		}
	}
	return links, holds
}

// Obstacle says what would hold up the copying of a source with so many partitions to topic, which may be unknown and so
// empty. From the first call on, the output watches for that even while it is idle.
func (out *Output) Obstacle(topic string, sourcePartitions int32) error {
	if number := out.cfg.Encoding.Partition; !number.bare() || number.metaKey != meta.KafkaPartition {
		sourcePartitions = 0
	}
	out.cfg.Producer.Monitor(topic)
	obstacle := out.cfg.Producer.Obstacle(topic, sourcePartitions)
	if obstacle != nil {
		obstacle = fmt.Errorf("%s: %w", out.cfg.Name, obstacle)
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	if errors.Is(out.connectErr, kafka.ErrConnecting) {
		return cmp.Or(obstacle, out.connectErr)
	}
	return cmp.Or(out.connectErr, obstacle)
}

// Status reports on each topic written to, in order of name. Lag, and trouble with reading, are those of the Kafka
// topics that feed it. Until a topic is known, the connection is reported under an empty name.
func (out *Output) Status() []kafka.TopicStatus {
	out.mu.Lock()
	defer out.mu.Unlock()
	holds := out.holds()
	if topic := out.Topic(); topic != "" {
		out.tallyOf(topic)
	}
	if len(out.topics) == 0 {
		return []kafka.TopicStatus{{Err: out.connectErr}}
	}
	var all []kafka.TopicStatus
	for _, topic := range slices.Sorted(maps.Keys(out.topics)) {
		t := out.topics[topic]
		s := kafka.TopicStatus{Topic: topic, Err: cmp.Or(out.connectErr, holds[topic])}
		for _, link := range t.links {
			s.Messages, s.Bytes = s.Messages+link.Messages, s.Bytes+link.Bytes
		}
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
