package keystore_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/keystore"
)

const (
	password = "s3cret pass"
	day      = 24 * time.Hour
)

// The server knows only the root, so a handshake succeeds only if the client sends its intermediate too.
var (
	root   = pki.NewCA("Root")
	issuer = root.Intermediate("Issuer")
	client = issuer.Client("snconnect")
)

func file(t *testing.T, content []byte) keystore.Source {
	t.Helper()
	path := filepath.Join(t.TempDir(), "store")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return keystore.Source{Path: path}
}

func inline(parts ...[]byte) keystore.Source {
	return keystore.Source{PEM: string(slices.Concat(parts...))}
}

func connect(t *testing.T, conf *tls.Config) error {
	t.Helper()
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = root.MutualTLS()
	server.StartTLS()
	defer server.Close()
	resp, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: conf}}).Get(server.URL)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func requireConnects(t *testing.T, conf keystore.Config) {
	t.Helper()
	stores, err := keystore.Load(conf)
	require.NoError(t, err)
	require.NoError(t, connect(t, stores.TLSConfig()))
}

func encryptedKey(t *testing.T) []byte {
	t.Helper()
	der, err := pkcs8.MarshalPrivateKey(client.Key, []byte(password), nil)
	require.NoError(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der})
}

func TestPKCS12WithOldAndNewCiphersConnects(t *testing.T) {
	for name, encoder := range map[string]*pkcs12.Encoder{
		"RC2": pkcs12.LegacyRC2, "3DES": pkcs12.LegacyDES, "AES": pkcs12.Modern2023, "PBMAC1": pkcs12.Modern2026,
	} {
		t.Run(name, func(t *testing.T) {
			keys, err := encoder.Encode(client.Key, client.Chain[0], client.Chain[1:], password)
			require.NoError(t, err)
			trust, err := encoder.EncodeTrustStore(issuer.Chain, password)
			require.NoError(t, err)
			requireConnects(t, keystore.Config{Keystore: file(t, keys), KeystorePassword: password, Truststore: file(t, trust)})
		})
	}
}

func TestPEMAsPeopleSaveItConnects(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"as written":   func(s string) string { return s },
		"BOM and CRLF": func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") },
		"literal \\n":  func(s string) string { return strings.ReplaceAll(s, "\n", `\r\n`) },
		"one line":     func(s string) string { return strings.ReplaceAll(s, "\n", " ") },
		"indented":     func(s string) string { return strings.ReplaceAll(s, "\n", "\n    ") },
		"base64":       func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) + "\n" },
		"Bag Attributes": func(s string) string {
			return strings.ReplaceAll(s, "-----BEGIN", "Bag Attributes\n    friendlyName: x\nsubject=CN = x\n-----BEGIN")
		},
		"UTF-16": func(s string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			keys, trust := []byte(save(string(client.CertPEM())+string(encryptedKey(t)))), []byte(save(string(root.CertPEM())))
			requireConnects(t, keystore.Config{Keystore: file(t, keys), KeystorePassword: password, Truststore: inline(trust)})
		})
	}
}

func TestEveryArrangementOfKeyAndChainConnects(t *testing.T) {
	rootFirst := pki.Identity{Chain: []*x509.Certificate{client.Chain[2], pki.NewCA("Unrelated").Chain[0], client.Chain[1], client.Chain[0]}}
	both := file(t, client.Keystore(password))
	passwordless, err := pkcs12.Passwordless.EncodeTrustStore(root.Chain, "")
	require.NoError(t, err)
	for name, conf := range map[string]keystore.Config{
		"key first":           {Keystore: inline(client.KeyPEM(), client.CertPEM())},
		"root first":          {Keystore: inline(rootFirst.CertPEM(), client.KeyPEM())},
		"two files":           {Keystore: file(t, client.CertPEM()), Key: file(t, encryptedKey(t))},
		"PKCS12 in base64":    {Keystore: keystore.Source{PEM: base64.StdEncoding.EncodeToString(client.Keystore(password))}},
		"one file as both":    {Keystore: both, Truststore: both},
		"DER authority":       {Keystore: both, Truststore: file(t, root.Chain[0].Raw)},
		"own password":        {Keystore: both, Truststore: file(t, root.Truststore("other")), TruststorePassword: "other"},
		"needless password":   {Keystore: both, Truststore: file(t, passwordless), TruststorePassword: "changeit"},
		"an old root as well": {Keystore: both, Truststore: inline(pki.NewCA("Old", pki.ExpiresAt(time.Now().Add(-day))).CertPEM(), root.CertPEM())},
	} {
		t.Run(name, func(t *testing.T) {
			conf.KeystorePassword = password
			if !conf.Truststore.IsSet() {
				conf.Truststore = inline(root.CertPEM())
			}
			requireConnects(t, conf)
		})
	}
}

func TestEachMistakeHasItsOwnMessage(t *testing.T) {
	keys, trust := file(t, client.Keystore(password)), file(t, root.Truststore(password))
	yesterday := pki.ExpiresAt(time.Now().Add(-day))
	keysOf := func(id pki.Identity) keystore.Source { return inline(id.CertPEM(), id.KeyPEM()) }
	sentinels := []error{keystore.ErrWrongPassword, keystore.ErrSwapped, keystore.ErrExpired}
	for name, tc := range map[string]struct {
		conf keystore.Config
		is   error
		says string
	}{
		"wrong password":       {keystore.Config{Keystore: keys, KeystorePassword: "guess"}, keystore.ErrWrongPassword, "keystore " + keys.Path},
		"no password":          {keystore.Config{Keystore: keys}, keystore.ErrWrongPassword, "no password is set"},
		"wrong trust password": {keystore.Config{Truststore: trust, TruststorePassword: "guess"}, keystore.ErrWrongPassword, "truststore " + trust.Path},
		"wrong key password":   {keystore.Config{Keystore: inline(client.CertPEM(), encryptedKey(t)), KeystorePassword: "guess"}, keystore.ErrWrongPassword, "PEM block 4"},
		"swapped":              {keystore.Config{Keystore: trust, Truststore: keys, KeystorePassword: password}, keystore.ErrSwapped, "no private key"},
		"key in truststore":    {keystore.Config{Truststore: keys, TruststorePassword: password}, keystore.ErrSwapped, "holds a private key"},
		"expired":              {keystore.Config{Keystore: keysOf(issuer.Client("late", yesterday))}, keystore.ErrExpired, "CN=late"},
		"expired issuer":       {keystore.Config{Keystore: keysOf(root.Intermediate("Old", yesterday).Client("c"))}, keystore.ErrExpired, "CN=Old"},
		"expired truststore":   {keystore.Config{Truststore: inline(pki.NewCA("Old", yesterday).CertPEM())}, keystore.ErrExpired, "CN=Old"},
		"not valid yet":        {keystore.Config{Keystore: keysOf(issuer.Client("c", pki.ExpiresAt(time.Now().Add(400*day))))}, nil, "clock"},
		"another's key":        {keystore.Config{Keystore: inline(client.CertPEM(), issuer.Client("c").KeyPEM())}, nil, "belongs to none"},
		"two keys":             {keystore.Config{Keystore: inline(client.CertPEM(), client.KeyPEM(), issuer.KeyPEM())}, nil, "more than one private key"},
		"key alone":            {keystore.Config{Keystore: inline(client.KeyPEM())}, nil, "no certificate"},
		"certificate as key":   {keystore.Config{Keystore: inline(client.KeyPEM()), Key: inline(client.CertPEM())}, nil, "key holds no private key"},
		"cut PEM":              {keystore.Config{Keystore: inline(client.CertPEM(), client.KeyPEM()[:90])}, nil, "cut short"},
		"cut PKCS12":           {keystore.Config{Keystore: file(t, client.Keystore(password)[:500])}, nil, "cannot read it as PKCS12"},
		"JCEKS":                {keystore.Config{Keystore: file(t, []byte("\xce\xce\xce\xce\x00\x00\x00\x02"))}, nil, "keytool -importkeystore"},
		"zip":                  {keystore.Config{Keystore: file(t, []byte("PK\x03\x04\x00"))}, nil, "neither PKCS12 nor PEM"},
		"empty":                {keystore.Config{Keystore: file(t, nil)}, nil, "empty"},
		"missing":              {keystore.Config{Keystore: keystore.Source{Path: keys.Path + "x"}}, nil, "cannot read the file"},
		"too large":            {keystore.Config{Keystore: file(t, bytes.Repeat([]byte("a"), 1<<20+1))}, nil, "limit of 1.0 MiB"},
		"path and inline":      {keystore.Config{Keystore: keystore.Source{Path: keys.Path, PEM: "x"}}, nil, "remove one"},
		"content as path":      {keystore.Config{Keystore: keystore.Source{Path: string(client.KeyPEM())}}, nil, "instead of a file name"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := keystore.Load(tc.conf)
			require.ErrorContains(t, err, tc.says)
			for _, sentinel := range sentinels {
				assert.Equal(t, sentinel == tc.is, strings.Contains(err.Error(), sentinel.Error()), err) //nolint:errorlint // which sentinel the case names
			}
			if tc.is != nil {
				assert.ErrorIs(t, err, tc.is)
			}
			assert.NotRegexp(t, `s3cret|guess|MIG`, err.Error())
		})
	}
}

func TestWarnsThirtyDaysBeforeTheFirstExpiry(t *testing.T) {
	expiry := time.Now().Add(40 * day).Truncate(time.Second)
	id := root.Intermediate("Short", pki.ExpiresAt(expiry)).Client("c")
	stores, err := keystore.Load(keystore.Config{Keystore: inline(id.CertPEM(), id.KeyPEM()), Truststore: inline(root.CertPEM())})
	require.NoError(t, err)

	assert.WithinDuration(t, expiry, stores.Expiry(), 0)
	assert.Empty(t, stores.Warning(expiry.Add(-31*day)))
	assert.Regexp(t, `keystore.*CN=Short.*in 30 days`, stores.Warning(expiry.Add(-30*day)))
	assert.Contains(t, stores.Warning(expiry.Add(time.Second)), "expired on")
}

func TestTrustStaysWithTheConfigThatAskedForIt(t *testing.T) {
	keys := inline(client.CertPEM(), client.KeyPEM())
	requireConnects(t, keystore.Config{Keystore: keys, Truststore: inline(root.CertPEM())})

	for _, trust := range []keystore.Source{{}, inline(pki.NewCA("Other").CertPEM())} {
		stores, err := keystore.Load(keystore.Config{Keystore: keys, Truststore: trust})
		require.NoError(t, err)
		var refused *tls.CertificateVerificationError
		assert.ErrorAs(t, connect(t, stores.TLSConfig()), &refused)
	}
}
