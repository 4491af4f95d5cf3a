package storeconfig_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

func load(t *testing.T, format string, args ...any) (keystore.Stores, error) {
	t.Helper()
	conf, err := service.NewConfigSpec().Fields(storeconfig.Fields()...).ParseYAML(fmt.Sprintf(format, args...), nil)
	require.NoError(t, err)
	return storeconfig.FromParsed(conf)
}

func TestBothStoresAreOptional(t *testing.T) {
	stores, err := load(t, "{}")
	require.NoError(t, err)
	assert.False(t, stores.HasKey())
	assert.Zero(t, stores.Expiry())
	assert.Nil(t, stores.TLSConfig().RootCAs)
}

func TestEveryFieldReachesTheStores(t *testing.T) {
	ca, dir := pki.NewCA("Root"), t.TempDir()
	id := ca.Client("client")
	keys, trust, err := ca.WriteStores(dir, id, "secret")
	require.NoError(t, err)
	passwordFile, keyFile := filepath.Join(dir, "password"), filepath.Join(dir, "key.pem")
	require.NoError(t, os.WriteFile(passwordFile, []byte("secret\n"), 0o600))
	require.NoError(t, os.WriteFile(keyFile, id.KeyPEM(), 0o600))

	for _, config := range []string{
		fmt.Sprintf("{keystore: {path: %q, password_file: %q}, truststore: {path: %q}}", keys, passwordFile, trust),
		fmt.Sprintf("{keystore: {pem: %q, key_path: %q}, truststore: {path: %q, password: secret}}", id.CertPEM(), keyFile, trust),
		fmt.Sprintf("{keystore: {pem: %q, key_pem: %q}, truststore: {pem: %q}}", id.CertPEM(), id.KeyPEM(), ca.CertPEM()),
	} {
		stores, err := load(t, "%s", config)
		require.NoError(t, err)
		assert.True(t, stores.TLSConfig().Certificates[0].Leaf.Equal(id.Chain[0]))
		assert.True(t, stores.TLSConfig().RootCAs.Equal(ca.Pool()))
	}
}

func TestFieldErrorNamesItsStore(t *testing.T) {
	_, err := load(t, "truststore: {path: a, password: b, password_file: c}")
	assert.EqualError(t, err, "truststore: both password and password_file are set; remove one")
}
