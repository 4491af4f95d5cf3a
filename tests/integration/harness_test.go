//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

// Other tests judge the product by these two readers, so they are checked against each other.
func TestKcatAndOurClientReadTheSameRecords(t *testing.T) {
	t.Parallel()
	broker := harness.RealKafka(t)
	topic := broker.NewTopic(t, 3)
	broker.Produce(t, topic,
		&kgo.Record{Key: []byte("binary"), Value: []byte("\n\x00\xff 1\n"), Partition: 2},
		&kgo.Record{Key: []byte("empty"), Value: []byte{}},
		&kgo.Record{Key: []byte("deleted"), Value: []byte("old")},
	)
	broker.KcatProduce(t, topic, []string{"deleted\t", "text\tfrom kcat"}, "-p", "0")

	want := map[string]string{"binary": "\n\x00\xff 1\n", "empty": "", "text": "from kcat"}
	records := broker.WaitForRecords(t, topic, 5)
	require.Len(t, records, 5)
	assert.Equal(t, want, harness.LatestByKey(records))
	assert.Equal(t, want, harness.LatestByKey(broker.KcatReadAll(t, topic)))
}
