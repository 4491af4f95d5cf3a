package keystore

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"software.sslmate.com/src/go-pkcs12"
)

func decodePKCS12(data []byte, with access) (contents, error) {
	password := with.password
	key, first, rest, err := pkcs12.DecodeChain(data, password)
	if err == nil {
		found := contents{certs: append([]*x509.Certificate{first}, rest...)}
		err := found.addKey(key)
		return found, err
	}
	// The library has sentinel errors for passwords only, so the other causes are told by their text.
	switch reason := err.Error(); {
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return contents{}, wrongPassword(password)
	case errors.Is(err, pkcs12.ErrDecryption):
		return contents{}, fmt.Errorf("%w: it opens the store but not the key inside; give both the same password", ErrWrongPassword)
	case strings.Contains(reason, "no MAC in data") && password != "":
		with.password = "" // Java's own cacerts has none
		return decodePKCS12(data, with)
	case strings.Contains(reason, "exactly one key bag"):
		return oneOfSeveralKeys(data, with)
	case strings.Contains(reason, "certificate missing"):
		return contents{}, errors.New("it holds no certificate")
	case strings.Contains(reason, "private key missing"):
		var certs []*x509.Certificate
		if certs, err = certificatesOnly(data, password); err == nil {
			return contents{certs: certs}, nil
		}
	}
	return contents{}, fmt.Errorf("cannot read it as PKCS12 (%w); if it is whole and was copied as binary, "+
		"convert it to PEM with: openssl pkcs12 -legacy -in FILE -out FILE.pem", err)
}

// oneOfSeveralKeys serves the stores of keytool, which since Java 9 writes PKCS12 even to a file named .jks.
func oneOfSeveralKeys(data []byte, with access) (contents, error) {
	blocks, err := pkcs12.ToPEM(data, with.password) //nolint:staticcheck // No other call gives aliases.
	if err != nil {
		return contents{}, fmt.Errorf("%w: keytool -importkeystore -srckeystore FILE -srcalias ALIAS -destkeystore NEW.p12", errSeveralKeys)
	}
	var found contents
	keys := map[string][]byte{}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			keys[block.Headers["friendlyName"]] = block.Bytes
		} else if cert, err := x509.ParseCertificate(block.Bytes); err == nil {
			found.certs = append(found.certs, cert)
		}
	}
	if with.trustOnly {
		found.lockedKeys = len(keys)
		return found, nil
	}
	if len(keys) < 2 {
		return contents{}, errSeveralKeys // No alias tells them apart.
	}
	alias, err := chooseAlias(slices.Sorted(maps.Keys(keys)), with.alias)
	if err != nil {
		return contents{}, err
	}
	key, err := parsePlainKey(keys[alias])
	if err == nil {
		err = found.addKey(key)
	}
	return found, err
}

// certificatesOnly reads a store that has no key, and whose password is known to be right.
func certificatesOnly(data []byte, password string) ([]*x509.Certificate, error) {
	if certs, err := pkcs12.DecodeTrustStore(data, password); err == nil {
		return certs, nil
	}
	padded, err := withPlaceholderKey(data, password)
	if err != nil {
		return nil, err
	}
	_, first, rest, err := pkcs12.DecodeChain(padded, password)
	if err != nil {
		return nil, err
	}
	return append([]*x509.Certificate{first}, rest...), nil
}
