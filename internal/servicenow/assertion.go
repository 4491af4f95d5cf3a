package servicenow

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/snconnect/snconnect/internal/keystore"
)

// assertionLifetime is long enough to survive a clock that is some minutes slow.
const assertionLifetime = 15 * time.Minute

// assertion signs a JWT for the bearer grant. Each has its own jti, since the instance refuses one that it has seen.
func (o *oauthCredentials) assertion() (string, error) {
	secrets := o.get()
	key, err := keystore.PrivateKey(secrets.PrivateKey, secrets.PrivateKeyPassword)
	if err != nil {
		return "", fmt.Errorf("auth.private_key: %w", err)
	}
	var method jwt.SigningMethod
	switch key := key.(type) {
	case *rsa.PrivateKey:
		method = jwt.SigningMethodRS256
	case *ecdsa.PrivateKey:
		method = map[int]jwt.SigningMethod{256: jwt.SigningMethodES256, 384: jwt.SigningMethodES384, 521: jwt.SigningMethodES512}[key.Params().BitSize]
	}
	if method == nil {
		return "", errors.New("auth.private_key is of a kind that ServiceNow does not verify: use RSA, or ECDSA on P-256, P-384 or P-521")
	}
	token := jwt.NewWithClaims(method, jwt.MapClaims{
		"iss": cmp.Or(o.conf.Issuer, o.conf.ClientID),
		"aud": o.conf.ClientID,
		"sub": o.username,
		"exp": time.Now().Add(assertionLifetime).Unix(),
		"jti": rand.Text(),
	})
	if o.conf.KeyID != "" {
		token.Header["kid"] = o.conf.KeyID
	}
	return token.SignedString(key)
}
