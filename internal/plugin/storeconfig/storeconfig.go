// Package storeconfig declares and reads the keystore and truststore config fields.
package storeconfig

import (
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/plugin/configread"
)

// Fields returns the optional keystore and truststore objects.
func Fields() []*service.ConfigField {
	const inline = " Line breaks may be real, written as `\\n` or missing, and a whole store in base64 works too."
	const onKafka = " On a Kafka connection, setting it turns TLS on."
	keyFields := slices.Concat([]*service.ConfigField{
		text("path", "A PKCS12, JKS or PEM file of at most 1 MiB with the certificate, its chain and, unless `key_path` or "+
			"`key_pem` is set, the private key. The format is told from the content, not the name.").Example("./keystore.p12"),
		text("pem", "The same content inline, instead of `path`."+inline).Secret(),
		text("key_path", "A PEM file with the private key, when it is kept apart from the certificate.").Advanced(),
		text("key_pem", "The private key inline, instead of `key_path`.").Secret().Advanced(),
		text("alias", "Which key to use, when a JKS or PKCS12 store holds several.").Advanced(),
	},
		configread.SecretFields("password", "The password of the PKCS12 or JKS file, or of an encrypted PEM key."),
		configread.SecretFields("key_password", "The password of a key in JKS or PEM, where it is not `password`: Kafka's `ssl.key.password`."))
	trustFields := append([]*service.ConfigField{
		text("path", "A PKCS12, JKS, PEM or DER file of at most 1 MiB with the authorities' certificates.").Example("./truststore.p12"),
		text("pem", "The same content inline, instead of `path`."+inline).Secret(),
	}, configread.SecretFields("password", "The password of the file. When unset, PKCS12 is tried with the keystore's, and JKS needs none.")...)

	return []*service.ConfigField{
		service.NewObjectField("keystore", keyFields...).Optional().Description(
			"The client certificate and its key, read once at start-up. An expired certificate is refused, and one " +
				"that expires within 30 days draws a warning." + onKafka),
		service.NewObjectField("truststore", trustFields...).Optional().Description(
			"The certificate authorities to trust, in place of the system's and for this component only." + onKafka),
	}
}

func text(name, description string) *service.ConfigField {
	return service.NewStringField(name).Description(description).Default("")
}

// FromParsed loads the stores. conf is the object that holds the fields of Fields; either or both may be absent.
func FromParsed(conf *service.ParsedConfig) (keystore.Stores, error) {
	read := configread.New(conf)
	source := func(store, pathField, pemField string) keystore.Source {
		return keystore.Source{Path: read.String(store, pathField), PEM: read.String(store, pemField)}
	}
	stores := keystore.Config{
		Keystore:           source("keystore", "path", "pem"),
		Key:                source("keystore", "key_path", "key_pem"),
		KeystorePassword:   read.Secret("keystore", "password"),
		KeyPassword:        read.Secret("keystore", "key_password"),
		Alias:              read.String("keystore", "alias"),
		Truststore:         source("truststore", "path", "pem"),
		TruststorePassword: read.Secret("truststore", "password"),
	}
	if err := read.Err(); err != nil {
		return keystore.Stores{}, err
	}
	return keystore.Load(stores)
}
