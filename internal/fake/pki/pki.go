// Package pki issues throwaway certificates for the fakes, the demo and tests.
//
// Making a key or encoding a well-formed certificate cannot fail short of a bug, so those functions panic instead of
// returning errors.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"

	"software.sslmate.com/src/go-pkcs12"
)

const lifetime = 365 * 24 * time.Hour

// Identity is a private key with its certificate chain, its own certificate first and the root last.
type Identity struct {
	Key   crypto.Signer
	Chain []*x509.Certificate
}

// CA is a certificate authority.
type CA struct{ Identity }

// Option changes a certificate before it is signed.
type Option func(*x509.Certificate)

// ExpiresAt sets the end of the certificate's year of validity, which may be in the past.
func ExpiresAt(at time.Time) Option {
	return func(c *x509.Certificate) { c.NotBefore, c.NotAfter = at.Add(-lifetime), at }
}

// NewCA returns a new root authority.
func NewCA(name string, opts ...Option) *CA { return &CA{issue(nil, authority(name), opts)} }

// Intermediate returns an authority signed by this one.
func (ca *CA) Intermediate(name string, opts ...Option) *CA {
	return &CA{issue(ca, authority(name), opts)}
}

// Server returns a server's identity for localhost, the loopback addresses and any other hosts given.
func (ca *CA) Server(hosts ...string) Identity {
	template := leaf("localhost", x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
	for _, host := range append([]string{"localhost", "127.0.0.1", "::1"}, hosts...) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return issue(ca, template, nil)
}

// Client returns a client's identity with the given common name.
func (ca *CA) Client(name string, opts ...Option) Identity {
	return issue(ca, leaf(name, x509.ExtKeyUsageClientAuth), opts)
}

// Pool returns a pool that trusts the authority and those above it.
func (ca *CA) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range ca.Chain {
		pool.AddCert(cert)
	}
	return pool
}

// MutualTLS returns the config of a loopback server that demands a client certificate from this authority.
func (ca *CA) MutualTLS() *tls.Config {
	return &tls.Config{
		MinVersion:   tls.VersionTLS12,
		Certificates: []tls.Certificate{ca.Server().TLS()},
		ClientAuth:   tls.RequireAndVerifyClientCert,
		ClientCAs:    ca.Pool(),
	}
}

// ClientTLS returns the config of a client that trusts this authority and has a new certificate from it.
func (ca *CA) ClientTLS(name string) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{ca.Client(name).TLS()}, RootCAs: ca.Pool()}
}

// Truststore returns the authority's chain as a PKCS12 truststore that Java can read.
func (ca *CA) Truststore(password string) []byte {
	return must(pkcs12.Modern2023.EncodeTrustStore(ca.Chain, password))
}

// WriteStores writes keystore.p12 for the identity and truststore.p12 for this authority into dir, and returns their paths.
func (ca *CA) WriteStores(dir string, id Identity, password string) (keystore, truststore string, err error) {
	keystore, truststore = filepath.Join(dir, "keystore.p12"), filepath.Join(dir, "truststore.p12")
	if err := os.WriteFile(keystore, id.Keystore(password), 0o600); err != nil {
		return "", "", err
	}
	return keystore, truststore, os.WriteFile(truststore, ca.Truststore(password), 0o600)
}

// TLS returns the identity as crypto/tls takes it.
func (id Identity) TLS() tls.Certificate {
	cert := tls.Certificate{PrivateKey: id.Key, Leaf: id.Chain[0]}
	for _, c := range id.Chain {
		cert.Certificate = append(cert.Certificate, c.Raw)
	}
	return cert
}

// CertPEM returns the whole chain as PEM.
func (id Identity) CertPEM() []byte {
	var out []byte
	for _, c := range id.Chain {
		out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})...)
	}
	return out
}

// KeyPEM returns the key as unencrypted PKCS #8 PEM.
func (id Identity) KeyPEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(id.Key))})
}

// Keystore returns the key and the chain as PKCS12.
func (id Identity) Keystore(password string) []byte {
	return must(pkcs12.Modern2023.Encode(id.Key, id.Chain[0], id.Chain[1:], password))
}

func authority(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
}

func leaf(name string, uses ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses}
}

func issue(issuer *CA, template *x509.Certificate, opts []Option) Identity {
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	for _, opt := range opts {
		opt(template)
	}
	key := crypto.Signer(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	parent, signer, above := template, key, []*x509.Certificate(nil)
	if issuer != nil {
		parent, signer, above = issuer.Chain[0], issuer.Key, issuer.Chain
	}
	cert := must(x509.ParseCertificate(must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))))
	return Identity{Key: key, Chain: append([]*x509.Certificate{cert}, above...)}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
