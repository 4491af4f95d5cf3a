// Package keystore turns PKCS12, JKS and PEM key and trust stores into a tls.Config. The format is told from the content.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The failures that people most often meet. Load wraps them with the store's name and the remedy.
var (
	ErrWrongPassword = errors.New("wrong password")
	ErrSwapped       = errors.New("the keystore and the truststore may be swapped")
	ErrExpired       = errors.New("certificate expired")
)

// Source is a file, or the same content inline. The zero value means none.
type Source struct {
	Path string
	PEM  string
}

// IsSet reports whether the source names anything.
func (s Source) IsSet() bool { return s != Source{} }

// Config says where the stores are. Both are optional.
type Config struct {
	// Keystore holds the client's certificate chain and, unless Key is set, its private key.
	Keystore         Source
	Key              Source
	KeystorePassword string
	// KeyPassword opens a key in JKS or PEM. It falls back on KeystorePassword.
	KeyPassword string
	// Alias chooses among the keys of a JKS or PKCS12 store.
	Alias string

	// Truststore holds the only authorities to trust. Without it the system's are used.
	Truststore Source
	// TruststorePassword falls back on KeystorePassword, since an instance issues both stores under one.
	TruststorePassword string
}

// Stores is a loaded keystore and truststore. The zero value has neither.
type Stores struct {
	identity *tls.Certificate
	chain    []*x509.Certificate
	roots    []*x509.Certificate
	loadedAt time.Time
}

// Load reads and checks the stores.
func Load(conf Config) (Stores, error) {
	stores := Stores{loadedAt: time.Now()}
	if conf.Key.IsSet() && !conf.Keystore.IsSet() {
		return Stores{}, errors.New("keystore: a key is set but no certificate; set path or pem as well")
	}
	if conf.Keystore.IsSet() {
		if err := stores.loadKeystore(conf); err != nil {
			return Stores{}, fmt.Errorf("%s: %w", conf.Keystore.describe("keystore"), err)
		}
	}
	if conf.Truststore.IsSet() {
		if err := stores.loadTruststore(conf); err != nil {
			return Stores{}, fmt.Errorf("%s: %w", conf.Truststore.describe("truststore"), err)
		}
	}
	return stores, nil
}

func (s *Stores) loadKeystore(conf Config) error {
	with := access{password: conf.KeystorePassword, keyPassword: conf.KeyPassword, alias: conf.Alias}
	found, err := conf.Keystore.read(with)
	if err != nil {
		return err
	}
	if conf.Key.IsSet() {
		separate, err := conf.Key.read(with)
		if err != nil {
			return fmt.Errorf("%s: %w", conf.Key.describe("key"), err)
		}
		if len(separate.keys) == 0 {
			return fmt.Errorf("%s holds no private key; the certificate goes in path or pem, and the key in key_path or key_pem",
				conf.Key.describe("key"))
		}
		found.keys = separate.keys
	}
	switch {
	case len(found.keys) == 0:
		return fmt.Errorf("it holds certificates but no private key, so %w; if the key is in a file of its own, set key_path", ErrSwapped)
	case len(found.keys) > 1:
		return errSeveralKeys
	case len(found.certs) == 0:
		return errors.New("it holds a private key but no certificate; name the certificate in path and this key in key_path")
	}
	key := found.keys[0]
	if s.chain = chainFor(key, found.certs); s.chain == nil {
		return errors.New("the private key belongs to none of the certificates; use the key and certificate that were issued together")
	}
	if err := checkChainDates(s.chain, s.loadedAt); err != nil {
		return err
	}
	s.identity = &tls.Certificate{PrivateKey: key, Leaf: s.chain[0]}
	for _, cert := range s.chain {
		s.identity.Certificate = append(s.identity.Certificate, cert.Raw)
	}
	return nil
}

func (s *Stores) loadTruststore(conf Config) error {
	found, err := conf.Truststore.read(access{password: conf.TruststorePassword, trustOnly: true})
	if errors.Is(err, ErrWrongPassword) && conf.TruststorePassword == "" {
		with := access{password: conf.KeystorePassword, keyPassword: conf.KeyPassword, trustOnly: true}
		if shared, sharedErr := conf.Truststore.read(with); sharedErr == nil {
			found, err = shared, nil
		}
	}
	if err != nil {
		return err
	}
	// Java lets one file serve as both stores.
	if len(found.keys)+found.lockedKeys > 0 && conf.Truststore != conf.Keystore {
		return fmt.Errorf("it holds a private key, so %w; a truststore holds only certificate authorities", ErrSwapped)
	}
	if len(found.certs) == 0 {
		return errors.New("it holds no certificate")
	}
	s.roots = found.certs
	if newest := slices.MaxFunc(s.roots, byExpiry); s.loadedAt.After(newest.NotAfter) {
		return expired(newest)
	}
	return nil
}

// chainFor returns the key's certificate followed by its issuers, or nil. Stores list them in any order, and may hold
// a renewed certificate beside the old one.
func chainFor(key crypto.Signer, certs []*x509.Certificate) []*x509.Certificate {
	rest := slices.Clone(certs)
	slices.SortStableFunc(rest, func(a, b *x509.Certificate) int { return byExpiry(b, a) })
	public, ok := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !ok {
		return nil
	}
	var chain []*x509.Certificate
	next := slices.IndexFunc(rest, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	for next >= 0 {
		cert := rest[next]
		chain = append(chain, cert)
		if selfIssued(cert) {
			break
		}
		rest = slices.Delete(rest, next, next+1)
		next = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, cert.RawIssuer) })
	}
	return chain
}

func selfIssued(cert *x509.Certificate) bool { return bytes.Equal(cert.RawSubject, cert.RawIssuer) }

// HasKey reports whether there is a client certificate.
func (s Stores) HasKey() bool { return s.identity != nil }

// TLSConfig returns a new client config with its own certificate pool, so that no other client comes to share its trust.
func (s Stores) TLSConfig() *tls.Config {
	conf := &tls.Config{MinVersion: tls.VersionTLS12}
	if identity := s.identity; identity != nil {
		conf.Certificates = []tls.Certificate{*identity}
		// Left alone, Go sends no certificate when the server lists other authorities, and the refusal then says
		// "certificate required" although there is one.
		conf.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity, nil }
	}
	if s.roots != nil {
		conf.RootCAs = x509.NewCertPool()
		for _, cert := range s.roots {
			conf.RootCAs.AddCert(cert)
		}
	}
	return conf
}
