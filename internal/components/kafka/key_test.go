package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestEachSpellingOfTheKeyCopiesItExactly(t *testing.T) {
	t.Parallel()
	keys := [][]byte{nil, {}, []byte("null"), {0xff, 0}}
	for _, spelling := range []string{`@kafka_key`, `meta("kafka_key")`, `metadata("kafka_key")`, `@kafka_key.or("")`} {
		b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
		for _, key := range keys {
			b.Produce(t, "in", &kgo.Record{Key: key, Value: []byte("v")})
		}
		run(t, component(b, "topics: [in]"), component(b, "topic: out, key: '${! %s }'", spelling), nil)
		for i, got := range b.WaitForRecords(t, "out", len(keys)) {
			assert.Equal(t, keys[i], got.Key, spelling)
		}
	}
}
