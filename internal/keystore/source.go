package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/snconnect/snconnect/internal/userfile"
)

// maxStoreBytes is several times the size of a whole system's certificate bundle.
const maxStoreBytes = 1 << 20

const (
	derSequence = 0x30
	pemOpening  = "-----BEGIN"
	// longestPath tells a path from content that was pasted in its place.
	longestPath = 300
)

var errSeveralKeys = errors.New("it holds more than one private key; export the one to use into a store of its own")

// access is what opens a store.
type access struct {
	password, keyPassword, alias string
	// trustOnly asks for certificates alone, so that a key which has its own password may stay locked.
	trustOnly bool
}

func (a access) forKey() string { return cmp.Or(a.keyPassword, a.password) }

// contents is what a store holds, whatever its format.
type contents struct {
	keys  []crypto.Signer
	certs []*x509.Certificate
	// lockedKeys counts the keys that were seen and not opened.
	lockedKeys int
}

func (c *contents) addKey(key crypto.PrivateKey) error {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return fmt.Errorf("a key of type %T cannot be used for TLS; use an RSA, ECDSA or Ed25519 key", key)
	}
	c.keys = append(c.keys, signer)
	return nil
}

func (s Source) pathIsContent() bool {
	return len(s.Path) > longestPath || strings.Contains(s.Path, pemOpening)
}

// describe names the source for an error, never by its content.
func (s Source) describe(role string) string {
	if s.Path == "" || s.pathIsContent() {
		return role
	}
	return role + " " + s.Path
}

func (s Source) read(with access) (contents, error) {
	data := []byte(s.PEM)
	switch {
	case s.Path != "" && s.PEM != "":
		return contents{}, errors.New("both a path and inline PEM are set; remove one")
	case s.pathIsContent():
		return contents{}, errors.New("the path holds a store's content instead of a file name; inline content goes in pem or key_pem")
	case len(data) > maxStoreBytes:
		return contents{}, errors.New("the inline content is larger than the limit of 1 MiB")
	case s.Path != "":
		var err error
		if data, err = userfile.Read(s.Path, maxStoreBytes); err != nil {
			return contents{}, err
		}
	}
	return decode(data, with)
}

func decode(data []byte, with access) (contents, error) {
	if bytes.HasPrefix(data, jksMagic) {
		return decodeJKS(data, with)
	}
	if bytes.HasPrefix(data, jceksMagic) {
		return contents{}, errors.New("it is in Java's JCEKS format, which is not supported; " + convertToPKCS12)
	}
	if text, err := userfile.Text(data); err == nil {
		packed := withoutSpace(text)
		if packed == "" {
			return contents{}, errors.New("it is empty")
		}
		if strings.Contains(text, pemOpening) {
			return decodePEM(text, with.forKey())
		}
		// Secret managers hold text only, so stores often come out of them in base64.
		if inner, err := base64.StdEncoding.DecodeString(packed); err == nil {
			return decode(inner, with)
		}
	}
	if data[0] == derSequence {
		return decodeDER(data, with)
	}
	return contents{}, errors.New("it is neither PKCS12 nor PEM nor JKS; name the store itself, not an archive that holds it")
}

func decodeDER(data []byte, with access) (contents, error) {
	if certs, err := x509.ParseCertificates(data); err == nil {
		return contents{certs: certs}, nil
	}
	if key, err := parsePlainKey(data); err == nil {
		var found contents
		err := found.addKey(key)
		return found, err
	}
	return decodePKCS12(data, with)
}

func withoutSpace(text string) string { return strings.Join(strings.Fields(text), "") }

func wrongPassword(password string) error {
	if password == "" {
		return fmt.Errorf("%w: it is encrypted and no password is set; set password or password_file", ErrWrongPassword)
	}
	return fmt.Errorf("%w: give the one chosen when it was issued, in single quotes or through password_file", ErrWrongPassword)
}
