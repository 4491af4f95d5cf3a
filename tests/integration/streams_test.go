//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestKafkaOutputWarnsOfATopicThatIsMadeAgainAndCarriesOn(t *testing.T) {
	t.Parallel()
	b := harness.RealKafka(t)
	in, out := b.NewTopic(t, 1), b.NewTopic(t, 1)
	p := harness.StartPipeline(t, fmt.Sprintf(`
input: {kafka_franz: {seed_brokers: [%[1]q], topics: [%[2]s]}}
output: {kafka_franz: {seed_brokers: [%[1]q], topic: %[3]s, allow_auto_topic_creation: false}}`, b.Seeds(), in, out), nil)
	// The output looks the topic up just after its first write, and so before the second has made its round.
	for i := range 2 {
		b.Produce(t, in, &kgo.Record{Value: []byte("before")})
		b.WaitForRecords(t, out, i+1)
	}
	_, err := b.Admin(t).DeleteTopic(t.Context(), out)
	require.NoError(t, err)
	harness.EventuallyNoError(t, func() error {
		_, err := b.Admin(t).CreateTopic(t.Context(), 1, -1, nil, out)
		return err
	})
	b.Produce(t, in, &kgo.Record{Value: []byte("1")}, &kgo.Record{Value: []byte("2")})
	p.WaitForLog("snconnect resend")
	var values []string
	for _, record := range b.WaitForRecords(t, out, 2) {
		values = append(values, string(record.Value))
	}
	assert.Equal(t, "1 2", strings.Join(values, " "))
}
