package hermes

import (
	"crypto/rand"
	"crypto/tls"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestGatewayEnforcesTheRules(t *testing.T) {
	h, err := Start(Options{})
	require.NoError(t, err)
	t.Cleanup(h.Close)
	require.NoError(t, h.CreateTopic("t", 1))
	connect := func(endpoint int, opts ...kgo.Opt) *kgo.Client {
		port, _, _ := strings.Cut(h.Ports(endpoint), ",")
		client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(Host + ":" + port), kgo.DialTLSConfig(h.CA.ClientTLS("client")),
			kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(3 << 20)}, opts...)...)
		require.NoError(t, err)
		t.Cleanup(client.Close)
		return client
	}
	produce := func(client *kgo.Client, topic string, value []byte) error {
		return client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: value}).FirstErr()
	}
	text, noise := []byte(strings.Repeat("compressible ", 100)), make([]byte, 2_000_001)
	_, _ = rand.Read(noise)

	assert.NoError(t, produce(connect(0), Prefix+"t", text))
	assert.ErrorIs(t, produce(connect(0, kgo.ProducerBatchCompression(kgo.SnappyCompression())), Prefix+"t", text), kerr.UnsupportedCompressionType)
	assert.ErrorIs(t, produce(connect(0), Prefix+"t", noise), kerr.MessageTooLarge)
	assert.ErrorIs(t, produce(connect(0), CopyName("t"), text), kerr.TopicAuthorizationFailed)
	assert.ErrorIs(t, produce(connect(1), Prefix+"t", text), kerr.TopicAuthorizationFailed)
	assert.ErrorContains(t, connect(1, kgo.DialTLSConfig(&tls.Config{RootCAs: h.CA.Pool()})).Ping(t.Context()), "certificate required")
	_, err = kadm.NewClient(connect(1)).FetchOffsets(t.Context(), "unprefixed")
	assert.ErrorIs(t, err, kerr.GroupAuthorizationFailed)

	admin := kadm.NewClient(connect(0))
	_, err = admin.CreateTopic(t.Context(), 33, -1, nil, Prefix+"wide")
	assert.ErrorIs(t, err, kerr.PolicyViolation)
	_, err = admin.CreateTopic(t.Context(), 1, -1, map[string]*string{"retention.ms": new("1")}, Prefix+"configured")
	assert.ErrorIs(t, err, kerr.PolicyViolation)

	h.FailOver()
	assert.NoError(t, produce(connect(0), Prefix+"t", text))
	for n := 1; n <= 2; n++ {
		assert.EqualValues(t, 1, h.Cluster(n).PartitionInfo(Prefix+"t", 0).HighWatermark)
	}
}

func TestCompareNoticesEachKindOfDamage(t *testing.T) {
	source := [][]*kgo.Record{Samples(0, 30, 1)}
	for want, damage := range map[string]func([]*kgo.Record) []*kgo.Record{
		"1 of 30 records are missing": func(r []*kgo.Record) []*kgo.Record { return r[:29] },
		"sample 9 overtook":           func(r []*kgo.Record) []*kgo.Record { r[8], r[9] = r[9], r[8]; return r },
		"sample 2 was changed":        func(r []*kgo.Record) []*kgo.Record { r[2].Key = nil; return r },
		"sample 4 was changed":        func(r []*kgo.Record) []*kgo.Record { r[4].Value = []byte{}; return r },
		"sample 6 was changed":        func(r []*kgo.Record) []*kgo.Record { r[6].Headers[3].Value = []byte{}; return r },
	} {
		_, err := Compare(source, damage(Samples(0, 30, 1)), "")
		assert.ErrorContains(t, err, want)
	}
	repeats, err := Compare(source, append(Samples(0, 20, 1), Samples(15, 30, 1)...), "")
	require.NoError(t, err)
	assert.Equal(t, 5, repeats)
}
