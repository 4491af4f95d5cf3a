package keystore

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

const convertToPKCS12 = "convert it with: keytool -importkeystore -srckeystore FILE -destkeystore FILE.p12 -deststoretype PKCS12"

var (
	jksMagic   = []byte{0xfe, 0xed, 0xfe, 0xed}
	jceksMagic = []byte{0xce, 0xce, 0xce, 0xce}
)

func decodeJKS(data []byte, with access) (contents, error) {
	store, err := loadJKS(data, with)
	if err != nil {
		return contents{}, err
	}
	keyAliases := slices.DeleteFunc(store.Aliases(), func(alias string) bool { return !store.IsPrivateKeyEntry(alias) })
	if with.trustOnly || len(keyAliases) == 0 {
		return contents{certs: allCertificates(store), lockedKeys: len(keyAliases)}, nil
	}
	alias, err := chooseAlias(keyAliases, with.alias)
	if err != nil {
		return contents{}, err
	}
	return keyEntry(store, alias, with)
}

func loadJKS(data []byte, with access) (jks.KeyStore, error) {
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	password, err := jksPassword(with.password)
	if err != nil {
		return store, err
	}
	switch err := store.Load(bytes.NewReader(data), password); {
	case err == nil:
		return store, nil
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return store, errors.New("it is a JKS file that is cut short; copy it again, whole and as binary")
	case !isBadDigest(err):
		return store, fmt.Errorf("it is a damaged JKS file (%w); copy it again, whole and as binary", err)
	case with.trustOnly && with.password == "":
		return store, nil // The password is only a checksum, which Java too skips for a truststore that is given none.
	}
	return store, wrongPassword(with.password)
}

// chooseAlias ignores letter case, as Java does.
func chooseAlias(aliases []string, wanted string) (string, error) {
	if wanted == "" && len(aliases) > 1 {
		return "", fmt.Errorf("it holds more than one private key; set alias to one of %.60q", aliases)
	}
	i := slices.IndexFunc(aliases, func(alias string) bool { return wanted == "" || strings.EqualFold(alias, wanted) })
	if i < 0 {
		return "", fmt.Errorf("it holds no private key under that alias; set alias to one of %.60q", aliases)
	}
	return aliases[i], nil
}

func keyEntry(store jks.KeyStore, alias string, with access) (contents, error) {
	password, err := jksPassword(with.forKey())
	if err != nil {
		return contents{}, err
	}
	entry, err := store.GetPrivateKeyEntry(alias, password)
	if isBadDigest(err) {
		return contents{}, fmt.Errorf("%w: the store opens, but its key %.60q does not; give that key's own password "+
			"(Kafka's ssl.key.password) in key_password or key_password_file", ErrWrongPassword, alias)
	}
	if err != nil {
		return contents{}, fmt.Errorf("cannot read its key %.60q (%w); %s", alias, err, convertToPKCS12)
	}
	var found contents
	for _, stored := range entry.CertificateChain {
		cert, err := x509.ParseCertificate(stored.Content)
		if err != nil {
			return contents{}, fmt.Errorf("cannot read a certificate of its key %.60q (%w); issue a new one", alias, err)
		}
		found.certs = append(found.certs, cert)
	}
	key, err := parsePlainKey(entry.PrivateKey)
	if err != nil {
		return contents{}, fmt.Errorf("its key %.60q: %w", alias, err)
	}
	err = found.addKey(key)
	return found, err
}

// allCertificates passes over those that Go cannot parse, as crypto/x509 does with the system's bundle.
func allCertificates(store jks.KeyStore) (certs []*x509.Certificate) {
	for _, alias := range store.Aliases() {
		stored, _ := store.GetPrivateKeyEntryCertificateChain(alias) // An entry is of one kind or the other.
		if trusted, err := store.GetTrustedCertificateEntry(alias); err == nil {
			stored = []jks.Certificate{trusted.Certificate}
		}
		for _, one := range stored {
			if cert, err := x509.ParseCertificate(one.Content); err == nil {
				certs = append(certs, cert)
			}
		}
	}
	return certs
}

// jksPassword gives one byte for each character, which the library widens to Java's UTF-16.
func jksPassword(password string) ([]byte, error) {
	encoded, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	if err != nil {
		return nil, errors.New("a JKS password with characters beyond Latin-1 is not supported; change it with keytool -storepasswd")
	}
	return encoded, nil
}

// isBadDigest goes by the text, since the library has no sentinel for a wrong password.
func isBadDigest(err error) bool {
	return err != nil && strings.Contains(err.Error(), "invalid digest")
}
