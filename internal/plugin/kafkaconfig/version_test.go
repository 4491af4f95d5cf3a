package kafkaconfig

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
)

func TestTheVersionCapReachesTheClientQuotedOrNot(t *testing.T) {
	for written, want := range map[string]*kversion.Versions{
		`""`: kversion.Stable(), `"2.8"`: kversion.V2_8_0(), `3.0`: kversion.V3_0_0(), `v3.4.1`: kversion.V3_4_0(),
	} {
		opts, err := Options(parse(t, "{seed_brokers: ['127.0.0.1:1'], max_protocol_version: "+written+"}"))
		require.NoError(t, err, written)
		client, err := kgo.NewClient(opts...)
		require.NoError(t, err)
		assert.True(t, want.Equal(client.OptValue(kgo.MaxVersions).(*kversion.Versions)), written)
		client.Close()
	}
	for _, written := range []string{"2.9", "latest", "0.10.2", "3"} {
		_, err := Options(parse(t, "{seed_brokers: ['127.0.0.1:1'], max_protocol_version: "+written+"}"))
		assert.ErrorContains(t, err, "write a Kafka release from 1.0 to ", written)
	}
}
