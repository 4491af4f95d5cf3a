package hermesio

import (
	"cmp"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

// Board shows what a Hermes component copies among the process's replications, with what the component at the other end of
// its stream knows. It is for one goroutine.
type Board struct {
	stream, direction string
	instance          hermes.Instance
	inputs            []*kafkaio.Input
	out               *kafkaio.Output // nil unless it is Kafka's or Hermes'
	junction          *kafkaio.Junction
	replication       *live.Replication // the only one, if the stream was built for it
	rows              map[status.Ends]*row
	own               live.Registry // the rows that the board has made, for its stream's log
}

type row struct {
	*live.Replication
	leave           func()
	messages, bytes int64 // as last observed
}

// FromHermes returns the board of a servicenow_hermes input.
func FromHermes(res *service.Resources, instance hermes.Instance, in *kafkaio.Input) *Board {
	b := newBoard(res, status.FromServiceNow, instance)
	b.inputs = []*kafkaio.Input{in}
	return b
}

// ToHermes returns the board of a servicenow_hermes output.
func ToHermes(res *service.Resources, instance hermes.Instance, out *kafkaio.Output) *Board {
	b := newBoard(res, status.ToServiceNow, instance)
	b.inputs, b.out = b.junction.Inputs(), out
	return b
}

func newBoard(res *service.Resources, direction string, instance hermes.Instance) *Board {
	junction := kafkaio.JunctionOf(res)
	return &Board{
		stream: engine.Stream(res), direction: direction, instance: instance, junction: junction, replication: junction.Replication(),
		rows: map[status.Ends]*row{},
	}
}

func (b *Board) refresh() {
	b.out = cmp.Or(b.out, b.junction.MainOutput()) // An input can start before the output is built.
	sources := readSources(b.inputs)
	links, holds := b.links(sources)
	present := map[status.Ends]*row{}
	for _, link := range links {
		at, source := b.endsOf(link), sources.of(link.Source)
		var obstacle error
		if b.out != nil {
			obstacle = cmp.Or(b.out.Obstacle(link.Destination, source.partitions()), holds[link.Destination])
		}
		r := b.rows[at]
		if r == nil {
			r = b.newRow(at)
		}
		seen := source.observe(obstacle)
		seen.Messages, seen.Bytes = link.Messages-r.messages, link.Bytes-r.bytes
		r.messages, r.bytes, present[at] = link.Messages, link.Bytes, r
		r.Observe(seen)
	}
	for at, r := range b.rows {
		if present[at] == nil {
			r.leave()
		}
	}
	b.rows = present
}

// links has what is known to be written, and what is read and has yet to be.
func (b *Board) links(sources sources) (links []kafkaio.Link, holds map[string]error) {
	destination := ""
	if b.out != nil {
		destination = b.out.Topic()
		links, holds = b.out.Links()
	}
	if b.replication != nil {
		return []kafkaio.Link{whole(sources, destination, links)}, holds
	}
	linked := map[string]bool{}
	for _, link := range links {
		linked[link.Source] = true
	}
	for _, topic := range sources.topics() {
		switch {
		case b.out == nil:
			links = append(links, sources.of(topic).acknowledged(topic))
		case !linked[topic] && b.out == b.junction.MainOutput():
			links = append(links, kafkaio.Link{Source: topic, Destination: destination})
		}
	}
	if b.direction == status.FromServiceNow { // The output may have other inputs too.
		links = slices.DeleteFunc(links, func(link kafkaio.Link) bool { return sources.byTopic[link.Source] == nil })
	}
	if len(links) == 0 {
		links = []kafkaio.Link{{Destination: destination}} // Trouble with a cluster needs somewhere to show.
	}
	return links, holds
}

// whole is the one link of a replication, whatever its processors have made of the messages.
func whole(sources sources, destination string, links []kafkaio.Link) kafkaio.Link {
	sum := kafkaio.Link{Source: cmp.Or(sources.topics()...), Destination: destination}
	for _, link := range links {
		sum.Messages, sum.Bytes = sum.Messages+link.Messages, sum.Bytes+link.Bytes
	}
	return sum
}

func (b *Board) endsOf(link kafkaio.Link) status.Ends {
	ends := status.Ends{Stream: b.stream, Direction: b.direction}
	if b.direction == status.ToServiceNow {
		ends.Topic, ends.ServiceNowTopic = link.Source, b.instance.ShortTopic(link.Destination)
		if len(b.inputs) > 0 {
			ends.Cluster = cmp.Or(b.inputs[0].Label(), "kafka")
		}
		return ends
	}
	ends.Topic, ends.ServiceNowTopic = link.Destination, b.instance.ShortTopic(link.Source)
	if b.out != nil {
		ends.Cluster = cmp.Or(b.out.Label(), "kafka")
	}
	return ends
}

func (b *Board) newRow(ends status.Ends) *row {
	if b.replication != nil {
		return &row{Replication: b.replication, leave: func() {}}
	}
	replication := live.NewReplication(ends)
	leaveProcess, leaveOwn := live.Process.JoinReplication(replication), b.own.JoinReplication(replication)
	return &row{Replication: replication, leave: func() {
		leaveProcess()
		leaveOwn()
	}}
}

// close leaves a replication with its last counts, and nothing of a stream that is no more.
func (b *Board) close() {
	if b.replication != nil {
		b.refresh()
		b.replication.Observe(live.Observation{State: status.StateConnecting})
	}
	for _, r := range b.rows {
		r.leave()
	}
}
