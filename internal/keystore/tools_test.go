//go:build integration

package keystore_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/keystore"
)

// makeStores runs shell commands beside an RSA key.pem, its cert.pem, chain.pem and ca.pem. They write "keys" and "trust".
func makeStores(t *testing.T, commands ...string) keystore.Config {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string][]byte{"chain.pem": issuer.CertPEM(), "issuer.key": issuer.KeyPEM(), "ca.pem": root.CertPEM()} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	shell := exec.Command("sh", "-ec", `
		openssl req -newkey rsa:2048 -nodes -keyout key.pem -subj /CN=client -out request.pem
		openssl x509 -req -in request.pem -CA chain.pem -CAkey issuer.key -set_serial 1 -days 90 -out cert.pem
		`+strings.Join(commands, "\n"))
	shell.Dir, shell.Env = dir, append(os.Environ(), "PW="+password)
	out, err := shell.CombinedOutput()
	require.NoError(t, err, "this test needs OpenSSL 3 and keytool: %s", out)
	return keystore.Config{
		Keystore:         keystore.Source{Path: filepath.Join(dir, "keys")},
		KeystorePassword: password,
		Truststore:       keystore.Source{Path: filepath.Join(dir, "trust")},
	}
}

const (
	opensslKeys  = `openssl pkcs12 -export -inkey key.pem -in cert.pem -certfile chain.pem -passout env:PW`
	opensslTrust = `openssl pkcs12 -export -nokeys -in chain.pem -passout env:PW`
	keytoolKeys  = `keytool -importkeystore -srckeystore source -srcstorepass:env PW -deststorepass:env PW -destkeystore keys`
	keytoolTrust = `keytool -importcert -noprompt -file ca.pem -storepass:env PW -keystore trust`
	legacyJava   = ` -J-Dkeystore.pkcs12.legacy`
)

func TestStoresMadeByOpenSSLAndKeytoolConnect(t *testing.T) {
	for name, commands := range map[string][]string{
		"openssl":         {opensslKeys + " -out keys", opensslTrust + " -out trust"},
		"openssl -legacy": {opensslKeys + " -legacy -out keys", opensslTrust + " -legacy -out trust"},
		"keytool":         {opensslKeys + " -out source", keytoolKeys, keytoolTrust},
		"keytool, legacy": {opensslKeys + " -out source", keytoolKeys + legacyJava, keytoolTrust + legacyJava},
		"keytool, JKS":    {opensslKeys + " -out source", keytoolKeys + " -deststoretype JKS", keytoolTrust + " -storetype JKS"},
		"converted to PEM": {
			opensslKeys + " | openssl pkcs12 -passin env:PW -passout env:PW -out keys",
			opensslTrust + " | openssl pkcs12 -passin env:PW -out trust",
		},
		"traditional encrypted key": {
			"openssl rsa -traditional -aes256 -in key.pem -passout env:PW | cat - cert.pem chain.pem > keys",
			"cp ca.pem trust",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conf := makeStores(t, commands...)
			requireConnects(t, conf)

			swapped := conf
			swapped.Keystore, swapped.Truststore = conf.Truststore, conf.Keystore
			_, err := keystore.Load(swapped)
			assert.ErrorIs(t, err, keystore.ErrSwapped)

			conf.KeystorePassword = "guess"
			_, err = keystore.Load(conf)
			assert.ErrorIs(t, err, keystore.ErrWrongPassword)
		})
	}
}

func TestJCEKSConnectsAfterTheConversionThatItsErrorNames(t *testing.T) {
	t.Parallel()
	conf := makeStores(t, opensslKeys+" -out keys", keytoolTrust+" -storetype JCEKS")
	_, err := keystore.Load(conf)
	require.Error(t, err)
	_, command, found := strings.Cut(err.Error(), "convert it with: ")
	require.True(t, found, err)

	args := strings.Fields(strings.ReplaceAll(command, "FILE", conf.Truststore.Path))
	out, err := exec.Command(args[0], append(args[1:], "-srcstorepass", password, "-deststorepass", password)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	conf.Truststore.Path += ".p12"
	requireConnects(t, conf)
}
