package writeoutput

import (
	"cmp"
	"fmt"
	"iter"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// KeyField is the field that orders messages. otherwise ends the sentence that says what an empty one means.
func KeyField(otherwise string) *service.ConfigField {
	return service.NewInterpolatedStringField("key").Default("").
		Description("Messages with the same key are written one at a time, in order, and others in parallel. " +
			"Empty means the Kafka key, or else " + otherwise + ".")
}

// ReadMessage leaves the Key as Kafka's.
func ReadMessage(msg *service.Message) apply.Message {
	m := apply.Message{Key: MetaText(msg, meta.KafkaKey), Kafka: KafkaRecord(msg)}
	m.Body, m.Err = msg.AsBytes()
	m.Tombstone = len(m.Body) == 0 && MetaText(msg, meta.Tombstone) == "true"
	// Any mapping that reads the body fails on a tombstone, and leaves it as it should be.
	if err := msg.GetError(); err != nil && !m.Tombstone {
		m.Err = fmt.Errorf("a processor failed on the message: %w", err) // replay-dead-letters.yaml looks for these words.
	}
	return m
}

// ReadBatch is ReadMessage for an output with a KeyField.
func ReadBatch(batch service.MessageBatch, key *service.InterpolatedString) []apply.Message {
	messages := make([]apply.Message, len(batch))
	for i, value := range Interpolate(batch, "key", key) {
		m := ReadMessage(batch[i])
		m.Key = cmp.Or(value.Text, m.Key)
		if !m.Tombstone {
			m.Err = cmp.Or(m.Err, value.Err)
		}
		messages[i] = m
	}
	return messages
}

// Interpolated is a field's value for one message. Text is empty if the message lacks what the field asks for.
type Interpolated struct {
	Text string
	Err  error
}

// Interpolate works out the field of that name for each message.
func Interpolate(batch service.MessageBatch, name string, field *service.InterpolatedString) iter.Seq2[int, Interpolated] {
	return func(yield func(int, Interpolated) bool) {
		executor := batch.InterpolationExecutor(field)
		for i := range batch {
			var value Interpolated
			if text, err := executor.TryString(i); err != nil {
				value.Err = fmt.Errorf("%s cannot be worked out for the message: %w", name, err)
			} else if !isAbsent(field, text) {
				value.Text = text
			}
			if !yield(i, value) {
				return
			}
		}
	}
}

// isAbsent reports whether an interpolation found nothing. That comes out as "null", or as "alert-null" with text around it.
func isAbsent(field *service.InterpolatedString, text string) bool {
	if !strings.Contains(text, "null") {
		return strings.TrimSpace(text) == ""
	}
	if _, fixed := field.Static(); fixed || text == "null" {
		return !fixed
	}
	forNothing, err := field.TryString(service.NewMessage([]byte("{}")))
	return err == nil && text == forNothing
}
