package keystore

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/youmark/pkcs8"
)

// encoding/pem silently skips a block that is indented, folded onto one line or damaged, so blocks are found here.
var (
	pemBlock        = regexp.MustCompile(`(?s)-----BEGIN ([A-Z0-9 ]{1,40})-----(.*?)-----END [A-Z0-9 ]{1,40}-----`)
	pemCipherHeader = regexp.MustCompile(`Proc-Type:\s*4,ENCRYPTED\s+DEK-Info:\s*(\S+)`)
	escapedNewlines = strings.NewReplacer(`\r`, "\n", `\n`, "\n")
)

func decodePEM(text, password string) (contents, error) {
	blocks := pemBlock.FindAllStringSubmatch(escapedNewlines.Replace(text), -1)
	if len(blocks) != strings.Count(text, pemOpening) {
		return contents{}, errors.New("a PEM block is cut short: it has a BEGIN line but no END line; copy it again, whole")
	}
	var found contents
	for i, match := range blocks {
		if err := found.addPEM(match[1], match[2], password); err != nil {
			return contents{}, fmt.Errorf("PEM block %d (%s): %w", i+1, match[1], err)
		}
	}
	if len(found.keys)+len(found.certs) == 0 {
		return contents{}, fmt.Errorf("it holds a PEM %s, but no certificate or private key", blocks[0][1])
	}
	return found, nil
}

func (c *contents) addPEM(label, body, password string) error {
	isKey := strings.HasSuffix(label, "PRIVATE KEY")
	if !isKey && label != "CERTIFICATE" {
		return nil // EC PARAMETERS and the like
	}
	block := &pem.Block{Type: label}
	if header := pemCipherHeader.FindStringSubmatch(body); header != nil {
		block.Headers = map[string]string{"DEK-Info": header[1]}
		body = strings.Replace(body, header[0], "", 1)
	}
	var err error
	if block.Bytes, err = base64.StdEncoding.DecodeString(withoutSpace(body)); err != nil {
		return errors.New("it is damaged (not base64); copy it again, whole")
	}
	if isKey {
		key, err := parseKeyBlock(block, password)
		if err != nil {
			return err
		}
		return c.addKey(key)
	}
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return fmt.Errorf("it is damaged (%w); copy it again, whole", err)
	}
	c.certs = append(c.certs, cert)
	return nil
}

func parseKeyBlock(block *pem.Block, password string) (crypto.PrivateKey, error) {
	isPKCS8 := block.Type == "ENCRYPTED PRIVATE KEY"
	switch {
	case !isPKCS8 && block.Headers == nil:
		return parsePlainKey(block.Bytes)
	case password == "":
		return nil, wrongPassword(password)
	case isPKCS8:
		return decryptPKCS8(block.Bytes, password)
	}
	der, err := x509.DecryptPEMBlock(block, []byte(password)) //nolint:staticcheck // weak, but it is what `openssl rsa -traditional` writes
	if err != nil && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, unreadableKey(err)
	}
	// The format has no checksum, so a wrong password can also decrypt to noise.
	key, err := parsePlainKey(der)
	if err != nil {
		return nil, wrongPassword(password)
	}
	return key, nil
}

func decryptPKCS8(der []byte, password string) (key crypto.PrivateKey, err error) {
	// The library hands a ciphertext or IV of the wrong length straight to the cipher, which panics.
	defer func() {
		if recover() != nil {
			key, err = nil, errors.New("it is damaged; copy it again, whole")
		}
	}()
	key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	switch {
	case err == nil:
		return key, nil
	case strings.Contains(err.Error(), "incorrect password"): // the library has no sentinel or type for it
		return nil, wrongPassword(password)
	}
	return nil, unreadableKey(err)
}

func unreadableKey(cause error) error {
	return fmt.Errorf("cannot decrypt it (%w); encrypt it anew with: openssl pkcs8 -topk8 -v2 aes-256-cbc -in FILE -out NEW", cause)
}

func parsePlainKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("it is damaged, or not an RSA, ECDSA or Ed25519 key in PKCS #1, PKCS #8 or SEC 1 form")
}
