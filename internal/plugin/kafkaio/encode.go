package kafkaio

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// Encoding says how a message becomes a record. Only Topic is required. A replica is a message of an input that has
// InputConfig.Replicate.
type Encoding struct {
	Topic       *Expression
	TopicMap    map[string]string
	FullTopic   func(name string) (string, error) // optional; checks a name, and may complete it
	Key         *Expression
	Partition   *Expression // without it Record.Partition holds the source's partition, or one number per batch
	TimestampMs *Expression
	Metadata    *service.MetadataFilter
	CopyHeaders bool
	LoopGuard   bool

	NewPartitions int32 // of a created topic; zero: as the source has
	MaxPartitions int32 // caps the source's count; zero: no cap

	// MaxOrdinaryBytes, if set, lowers the producer's size limit for a batch that holds no replica.
	MaxOrdinaryBytes int
	// SpreadKeyless has Record.Partition hold the source's partition for replicas only.
	SpreadKeyless bool

	// For replicas, in place of unset fields.
	replicaKey, replicaTimestamp *Expression
	replicaHeaders               bool
}

// Destination turns what Topic yields into the name to write to.
func (e *Encoding) Destination(name string) (string, error) {
	if mapped, found := e.TopicMap[name]; found {
		name = mapped
	}
	if e.FullTopic != nil {
		return e.FullTopic(name)
	}
	return name, kafka.CheckTopicName(name)
}

// encoded is a batch as records.
type encoded struct {
	slots      []kgo.Record // by message index
	records    []*kgo.Record
	refused    map[int]error
	maxBytes   int // of a record; zero: the producer's limit
	partitions map[string]int32
	sources    map[string]*kafka.Topic
	deliveries []*delivery // that the records were read in
	altered    bool        // some value is not that of a record that was read
}

// abandon leaves a batch that cannot be written to its partition's next owner, if it has one. Writing on would hold up the
// rebalance, and with it every other topic, and could land after the next owner's newer records. An altered message may have
// been merged from several partitions, of which it names only the first.
func (e *encoded) abandon() bool {
	if e.altered || len(e.deliveries) != 1 || len(e.refused) > 0 {
		return false
	}
	return e.deliveries[0].handover.isSafe() && e.deliveries[0].loan.Abandon()
}

type encoder struct {
	*Encoding
	encoded
	batch                            service.MessageBatch
	topic, key, partition, timestamp evaluator
	sourceKey, sourceTimestamp       evaluator
	cluster                          string
	anyPartition                     int32

	lastDelivery        *delivery
	lastName, lastTopic string
	lastMark            []byte
	matches             map[string]bool
	addedHeaders        int // by the last message, as a guess for the next
}

// Preview returns the record that each message would be written as, and by index why a message would be refused instead.
// It is for messages that were not read from Kafka, which the loop guard never skips.
func (e *Encoding) Preview(batch service.MessageBatch) (records []kgo.Record, refused map[int]error) {
	result := e.encode(batch, "")
	return result.slots, result.refused
}

// encode names the destination cluster for the loop guard.
func (e *Encoding) encode(batch service.MessageBatch, cluster string) *encoded {
	enc := encoder{
		Encoding: e, batch: batch, cluster: cluster, anyPartition: rand.Int32(), matches: map[string]bool{},
		topic: evaluator{Expression: e.Topic, batch: batch}, key: evaluator{Expression: e.Key, batch: batch},
		partition: evaluator{Expression: e.Partition, batch: batch}, timestamp: evaluator{Expression: e.TimestampMs, batch: batch},
		sourceKey: evaluator{Expression: e.replicaKey, batch: batch}, sourceTimestamp: evaluator{Expression: e.replicaTimestamp, batch: batch},
		encoded: encoded{
			maxBytes: e.MaxOrdinaryBytes,
			slots:    make([]kgo.Record, len(batch)), records: make([]*kgo.Record, 0, len(batch)),
			refused: map[int]error{}, partitions: map[string]int32{}, sources: map[string]*kafka.Topic{},
		},
	}
	for i := range batch {
		if err := enc.add(i); err != nil {
			enc.refused[i] = err
		}
	}
	return &enc.encoded
}

func (e *encoder) add(i int) (err error) {
	msg, r := e.batch[i], &e.slots[i]
	o := originOf(msg)
	if r.Topic, err = e.topicOf(i, o); err != nil {
		return err
	}
	guarded := e.LoopGuard && o != nil
	if guarded && HasLooped(o.record, o.mark, e.lastMark) {
		return nil
	}
	key, timestamp := &e.key, &e.timestamp
	if o.isReplica() {
		e.maxBytes = 0
		if e.replicaKey != nil {
			key = &e.sourceKey
		}
		if e.replicaTimestamp != nil {
			timestamp = &e.sourceTimestamp
		}
	}
	if r.Key, err = key.key(i); err != nil {
		return err
	}
	if r.Partition, err = e.partitionOf(i, o); err != nil {
		return err
	}
	if r.Timestamp, err = timestamp.timestamp(i); err != nil {
		return err
	}
	if r.Value, err = valueOf(msg); err != nil {
		return err
	}
	if r.Headers = e.headers(msg, o); guarded {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: LoopHeader, Value: o.mark})
	}
	e.records = append(e.records, r)
	if o != nil && o.delivery != e.lastDelivery {
		e.lastDelivery, e.deliveries = o.delivery, append(e.deliveries, o.delivery)
	}
	// An untouched value is the record's own slice, which Equal sees at once.
	e.altered = e.altered || o == nil || !bytes.Equal(r.Value, o.record.Value)
	return nil
}

func (e *encoder) topicOf(i int, o *origin) (string, error) {
	name, present, err := e.topic.text(i)
	if err != nil {
		return "", err
	}
	if !present {
		return "", errors.New("topic came out empty: the message lacks what the topic field refers to")
	}
	if name == e.lastName {
		return e.lastTopic, nil
	}
	topic, err := e.Destination(name)
	if err != nil {
		return "", err
	}
	e.lastName, e.lastTopic, e.lastMark = name, topic, LoopMark(e.cluster, topic)
	e.partitions[topic] = e.newPartitions(o)
	if o != nil {
		e.sources[topic] = o.batch.Topic
	}
	return topic, nil
}

func (e *encoder) newPartitions(o *origin) int32 {
	switch {
	case e.NewPartitions > 0:
		return e.NewPartitions
	case o != nil && e.MaxPartitions > 0:
		return min(o.partitions, e.MaxPartitions)
	case o != nil:
		return o.partitions
	case e.MaxPartitions > 0:
		return 1 // the broker's default might exceed the cap
	}
	return -1
}

// key takes an empty key, or the text "null", for no key at all, unless the source record's key was just that.
func (e *evaluator) key(i int) ([]byte, error) {
	text, present, err := e.text(i)
	if err != nil || e.Expression == nil {
		return nil, err
	}
	if !present {
		if source, keyed := e.batch[i].MetaGetMut(meta.KafkaKey); !keyed || source != text {
			return nil, nil
		}
	}
	return []byte(text), nil
}

func (e *encoder) partitionOf(i int, o *origin) (int32, error) {
	if e.Partition == nil {
		if o != nil && (o.replica || !e.SpreadKeyless) {
			return o.batch.Partition, nil
		}
		return e.anyPartition, nil
	}
	number, present, err := e.partition.number(i)
	if err == nil && (!present || number < 0 || number > math.MaxInt32) {
		err = errors.New("the message has no partition number to keep, or a negative one: " +
			"have its processors keep the metadata that gives it, such as kafka_partition, or partition by key")
	}
	return int32(number), err
}

// maxTimestampMs is in the year 2262, beyond which franz-go's nanoseconds overflow.
const maxTimestampMs = math.MaxInt64 / 1_000_000

// timestamp returns zero, which means now, when there is none.
func (e *evaluator) timestamp(i int) (time.Time, error) {
	ms, present, err := e.number(i)
	if !present {
		return time.Time{}, err
	}
	if ms < -1 || ms > maxTimestampMs {
		return time.Time{}, fmt.Errorf("timestamp_ms %d is not between the years 1970 and 2262: give milliseconds", ms)
	}
	return time.UnixMilli(ms), nil
}

// valueOf returns nil only for a tombstone. A nil body alone proves nothing: Benthos turns empty into nil and back.
func valueOf(msg *service.Message) ([]byte, error) {
	body, err := msg.AsBytes()
	if err != nil || len(body) > 0 {
		return body, err
	}
	if flag, _ := msg.MetaGetMut(meta.Tombstone); flag == true || flag == "true" {
		return nil, nil
	}
	return []byte{}, nil
}

// ByKeyOrSource partitions by key as Kafka's Java client does. Records without a key follow the number that encoding
// gave them, which keeps those of one source partition together, and so in order.
func ByKeyOrSource() kgo.Partitioner {
	return kgo.BasicConsistentPartitioner(func(topic string) func(*kgo.Record, int) int {
		byKey := kgo.StickyKeyPartitioner(nil).ForTopic(topic)
		return func(r *kgo.Record, partitions int) int {
			if r.Key != nil {
				return byKey.Partition(r, partitions)
			}
			return int(r.Partition) % partitions
		}
	})
}
