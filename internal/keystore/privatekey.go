package keystore

import (
	"crypto"
	"errors"
	"strings"
)

// PrivateKey reads the one private key in a PEM text, which needs no certificate beside it.
func PrivateKey(text, password string) (crypto.PrivateKey, error) {
	if !strings.Contains(text, pemOpening) {
		return nil, errors.New("it is not PEM: it must contain a -----BEGIN PRIVATE KEY----- block")
	}
	found, err := decodePEM(text, password)
	if err != nil {
		return nil, err
	}
	if len(found.keys) != 1 {
		return nil, errors.New("it must hold exactly one private key; a certificate is not enough")
	}
	return found.keys[0], nil
}
