//go:build bench

package bench

import (
	"bytes"
	"context"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

const partitions = 6

// topic is on the real broker, and is deleted with its test.
type topic struct {
	name   string
	broker harness.Broker
	admin  *kadm.Client
}

// nameTopic picks a name without creating the topic.
func nameTopic(t *testing.T, suffix string) topic {
	broker := harness.RealKafka(t)
	tp := topic{name: harness.UniqueName(t) + suffix, broker: broker, admin: broker.Admin(t)}
	t.Cleanup(func() { _, _ = tp.admin.DeleteTopic(context.Background(), tp.name) })
	return tp
}

func newTopic(t *testing.T, suffix string, partitions int32) topic {
	tp := nameTopic(t, suffix)
	tp.broker.CreateTopic(t, tp.name, partitions)
	return tp
}

// count is cheap enough to poll, which Broker.Count with its new connections is not.
func (tp topic) count(t *testing.T) (records int) {
	ends, _ := tp.admin.ListEndOffsets(t.Context(), tp.name)
	ends.Each(func(end kadm.ListedOffset) { records += int(max(end.Offset, 0)) })
	return records
}

func (tp topic) awaitCount(t *testing.T, pipeline *harness.Process, records int) {
	await(t, pipeline, 20*time.Millisecond, strconv.Itoa(records)+" records", func() bool { return tp.count(t) >= records })
}

// consumer goes through a topic without holding it in memory.
type consumer struct {
	topic
	client *kgo.Client
	each   func(*kgo.Record)
	taken  int
}

func (tp topic) consume(t *testing.T, each func(*kgo.Record)) *consumer {
	return &consumer{topic: tp, client: tp.broker.Client(t, kgo.ConsumeTopics(tp.name)), each: each}
}

// until takes records as they come, until done.
func (c *consumer) until(t *testing.T, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %d records of %s", c.taken, c.name)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		for record := range c.client.PollFetches(ctx).RecordsAll() {
			c.each(record)
			c.taken++
		}
		cancel()
	}
}

// drain takes all that the topic holds now.
func (c *consumer) drain(t *testing.T) {
	records := c.count(t)
	c.until(t, func() bool { return c.taken >= records })
}

// replica is the table that a topic describes.
type replica struct {
	*consumer
	versions map[string]int
	// repeated and reordered count the records that were no newer than one before them with the same key.
	repeated, reordered int
}

// replicate calls each, if it is not nil, with every record.
func (tp topic) replicate(t *testing.T, each func(*kgo.Record)) *replica {
	r := &replica{versions: map[string]int{}}
	r.consumer = tp.consume(t, func(record *kgo.Record) {
		id := string(record.Key)
		version, err := strconv.Atoi(fieldOf(record, "sys_mod_count"))
		if err != nil || fieldOf(record, "sys_id") != id {
			t.Fatalf("the record with key %s is not that row: %s", id, record.Value)
		}
		switch held, ok := r.versions[id]; {
		case ok && version == held:
			r.repeated++
		case ok && version < held:
			r.reordered++
		}
		r.versions[id] = version
		if each != nil {
			each(record)
		}
	})
	return r
}

// fieldOf saves parsing a million rows. It suits values that need no escapes.
func fieldOf(record *kgo.Record, name string) string {
	_, rest, _ := bytes.Cut(record.Value, []byte(`"`+name+`":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(value)
}

func (r *replica) has(versions map[string]int) bool {
	for id, version := range versions {
		if held, ok := r.versions[id]; !ok || held != version {
			return false
		}
	}
	return true
}

// requireEqual checks that the topic holds the latest version of those rows and no other row, in order by key.
func (r *replica) requireEqual(t *testing.T, versions map[string]int) {
	r.drain(t)
	require.NotZero(t, len(versions), "rows on the instance")
	require.Equal(t, len(versions), len(r.versions), "rows in the topic")
	require.True(t, r.has(versions), "the topic lacks the latest version of a row")
	require.Zero(t, r.reordered, "versions that came after a newer one")
}

// requireExact is requireEqual with no version twice.
func (r *replica) requireExact(t *testing.T, versions map[string]int) {
	r.requireEqual(t, versions)
	require.Zero(t, r.repeated, "duplicates")
}
