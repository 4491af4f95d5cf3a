package kafkaconfig

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake/pki"
)

func TestStoresTurnTLSOnAndMixWithTheTLSBlock(t *testing.T) {
	ca := pki.NewCA("Root")
	id := ca.Client("app")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(ca.MutualTLS()))
	require.NoError(t, err)
	defer cluster.Close()
	keys, trust, err := ca.WriteStores(t.TempDir(), id, "secret")
	require.NoError(t, err)
	keystore := fmt.Sprintf("keystore: {path: %q, password: secret}, ", keys)
	truststore := fmt.Sprintf("truststore: {path: %q, password: secret}, ", trust)
	roots := fmt.Sprintf("tls: {root_cas: %q}", ca.CertPEM())
	certs := fmt.Sprintf("tls: {enabled: true, client_certs: [{cert: %q, key: %q}]}", id.CertPEM(), id.KeyPEM())
	options := func(fields string) ([]kgo.Opt, error) {
		return Options(parse(t, fmt.Sprintf("{seed_brokers: [%q], %s}", cluster.ListenAddrs()[0], fields)))
	}

	for _, fields := range []string{keystore + truststore, keystore + roots, truststore + certs} {
		opts, err := options(fields)
		require.NoError(t, err)
		client, err := kgo.NewClient(opts...)
		require.NoError(t, err)
		assert.NoError(t, client.Ping(t.Context()))
		client.Close()
	}
	for _, fields := range []string{keystore + certs, truststore + roots} {
		_, err := options(fields)
		assert.ErrorContains(t, err, "remove one")
	}
}
