package keystore_test

import (
	"crypto/x509"
	"encoding/base64"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/keystore"
)

// keytool made these; see testdata/make.sh.
var (
	oneKey   = keystore.Source{Path: "testdata/one.jks"}
	twoKeys  = keystore.Source{Path: "testdata/two.jks"}
	trustJKS = keystore.Source{Path: "testdata/trust.jks"}
	// These are PKCS12, which keytool writes unless it is told otherwise.
	twoByDefault   = keystore.Source{Path: "testdata/default-two.jks"}
	twoAndATrusted = keystore.Source{Path: "testdata/default-mixed.jks"}
)

func bytesOf(t *testing.T, source keystore.Source) []byte {
	t.Helper()
	data, err := os.ReadFile(source.Path)
	require.NoError(t, err)
	return data
}

func TestJKSGivesTheKeyThatIsAskedFor(t *testing.T) {
	encoded := keystore.Source{PEM: base64.StdEncoding.EncodeToString(bytesOf(t, oneKey))}
	for _, tc := range []struct {
		conf keystore.Config
		want string
	}{
		{keystore.Config{Keystore: oneKey, KeystorePassword: "störe pass"}, "only"},
		{keystore.Config{Keystore: encoded, KeystorePassword: "störe pass"}, "only"},
		{keystore.Config{Keystore: twoKeys, KeystorePassword: "store-pass", Alias: "First", KeyPassword: "first-pass"}, "first"},
		{keystore.Config{Keystore: twoKeys, Truststore: twoKeys, KeystorePassword: "store-pass", Alias: "second", KeyPassword: "second-pass"}, "second"},
		{keystore.Config{Keystore: twoByDefault, KeystorePassword: "store-pass", Alias: "First"}, "first"},
		{keystore.Config{Keystore: twoByDefault, Truststore: twoByDefault, KeystorePassword: "store-pass", Alias: "second"}, "second"},
	} {
		stores, err := keystore.Load(tc.conf)
		require.NoError(t, err)
		assert.Equal(t, tc.want, stores.TLSConfig().Certificates[0].Leaf.Subject.CommonName)
	}
}

func TestAJKSTruststoreTrustsEveryEntryWithOrWithoutItsPassword(t *testing.T) {
	for _, password := range []string{"trust-pass", ""} {
		for _, alias := range []string{"first", "second"} {
			stores, err := keystore.Load(keystore.Config{
				Keystore: twoKeys, KeystorePassword: "store-pass", Alias: alias, KeyPassword: alias + "-pass",
				Truststore: trustJKS, TruststorePassword: password,
			})
			require.NoError(t, err)
			conf := stores.TLSConfig()
			_, err = conf.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: conf.RootCAs})
			assert.NoError(t, err)
		}
	}
}

func TestEachJKSMistakeHasItsOwnMessage(t *testing.T) {
	for says, conf := range map[string]keystore.Config{
		"wrong password: give the one":              {Keystore: oneKey, KeystorePassword: "guess"},
		"no password is set":                        {Keystore: oneKey},
		"trust.jks: wrong password":                 {Truststore: trustJKS, TruststorePassword: "guess"},
		`its key "first" does not`:                  {Keystore: twoKeys, KeystorePassword: "store-pass", Alias: "first"},
		`one private key; set alias to one of ["fi`: {Keystore: twoKeys, KeystorePassword: "store-pass"},
		"no private key under that alias":           {Keystore: twoKeys, KeystorePassword: "store-pass", Alias: "guess"},
		"no private key, so the keystore and":       {Keystore: trustJKS, KeystorePassword: "trust-pass"},
		"it holds a private key, so the keystore":   {Truststore: twoKeys},
		`set alias to one of ["first" "second"]`:    {Keystore: twoByDefault, KeystorePassword: "store-pass"},
		"-srcalias ALIAS":                           {Keystore: twoAndATrusted, KeystorePassword: "store-pass", Alias: "first"},
		"two.jks: it holds a private key":           {Truststore: twoByDefault, TruststorePassword: "store-pass"},
		"beyond Latin-1":                            {Keystore: oneKey, KeystorePassword: "guess€"},
		"damaged JKS":                               {Truststore: file(t, []byte("\xfe\xed\xfe\xed\x00\x00\x00\x02\x00\x00\x00\x01rubb\x00\x00"))},
	} {
		_, err := keystore.Load(conf)
		require.ErrorContains(t, err, says)
		assert.NotRegexp(t, "guess|-pass", err.Error())
	}
}

func TestAJKSFileCutAnywhereSaysSo(t *testing.T) {
	whole := bytesOf(t, twoKeys)
	for length := 4; length < len(whole); length++ {
		cut := inline(whole[:length])
		for _, conf := range []keystore.Config{{Keystore: cut, KeystorePassword: "store-pass"}, {Truststore: cut}} {
			_, err := keystore.Load(conf)
			require.ErrorContains(t, err, "cut short", length)
		}
	}
}
