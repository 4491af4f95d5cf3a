package kafkaconfig

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

func saslField() *service.ConfigField {
	return service.NewObjectListField("sasl",
		service.NewStringAnnotatedEnumField("mechanism", map[string]string{
			"none":          "No authentication; the entry is skipped.",
			"PLAIN":         "User name and password, sent as they are. Use it with TLS.",
			"SCRAM-SHA-256": "User name and password, proven without sending the password.",
			"SCRAM-SHA-512": "The same with SHA-512.",
			"OAUTHBEARER":   "A bearer token.",
			mskIAMName:      "AWS credentials, for Amazon MSK. Use it with TLS.",
		}).Description("How to authenticate."),
		service.NewStringField("username").Description("The user, for PLAIN and SCRAM.").Default(""),
		service.NewStringField("password").Description("The password, for PLAIN and SCRAM.").Default("").Secret(),
		service.NewStringField("password_file").
			Description("A file that holds the password. It is read for each new connection, so it can be rotated.").Default(""),
		service.NewStringField("token").Description("The token, for OAUTHBEARER.").Default("").Secret(),
		service.NewStringField("token_file").
			Description("A file that holds the token. It is read for each new connection, so it can be rotated.").Default(""),
		service.NewStringMapField("extensions").Description("Extra key-value pairs to send with an OAUTHBEARER token.").Optional(),
		awsField(),
	).Description("Ways to authenticate. The first that the broker supports is used.").
		Example([]map[string]string{{"mechanism": "SCRAM-SHA-512", "username": "snconnect", "password": "${KAFKA_PASSWORD}"}}).
		Optional().Advanced()
}

func saslMechanisms(conf *service.ParsedConfig) ([]sasl.Mechanism, error) {
	if !conf.Contains("sasl") {
		return nil, nil
	}
	entries, err := conf.FieldObjectList("sasl")
	if err != nil {
		return nil, err
	}
	var mechanisms []sasl.Mechanism
	for i, entry := range entries {
		name, err := entry.FieldString("mechanism")
		if err != nil {
			return nil, err
		}
		var mechanism sasl.Mechanism
		switch name = strings.ToUpper(name); name {
		case "NONE":
			continue
		case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
			mechanism, err = passwordMechanism(name, entry)
		case "OAUTHBEARER":
			mechanism, err = tokenMechanism(entry)
		case mskIAMName:
			mechanism, err = mskIAMMechanism(entry.Namespace("aws"))
		default:
			err = errors.New("not supported: use none, PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM")
		}
		if err != nil {
			return nil, fmt.Errorf("sasl[%d] (%s): %w", i, name, err)
		}
		mechanisms = append(mechanisms, mechanism)
	}
	return mechanisms, nil
}

func passwordMechanism(name string, entry *service.ParsedConfig) (sasl.Mechanism, error) {
	user, err := entry.FieldString("username")
	if err != nil {
		return nil, err
	}
	if user == "" {
		return nil, errors.New("username is empty: set it, or use mechanism none")
	}
	password, err := secretSource(entry, "password")
	if err != nil {
		return nil, err
	}
	if name == "PLAIN" {
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			pass, err := password()
			return plain.Auth{User: user, Pass: pass}, err
		}), nil
	}
	auth := func(context.Context) (scram.Auth, error) {
		pass, err := password()
		return scram.Auth{User: user, Pass: pass}, err
	}
	if name == "SCRAM-SHA-256" {
		return scram.Sha256(auth), nil
	}
	return scram.Sha512(auth), nil
}

func tokenMechanism(entry *service.ParsedConfig) (sasl.Mechanism, error) {
	token, err := secretSource(entry, "token")
	if err != nil {
		return nil, err
	}
	read := configread.New(entry)
	extensions := configread.Field(read, (*service.ParsedConfig).FieldStringMap, "extensions")
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		current, err := token()
		return oauth.Auth{Token: current, Extensions: extensions}, err
	}), read.Err()
}

// secretSource checks that a field or its _file twin holds a secret, and returns a function that reads it afresh.
func secretSource(entry *service.ParsedConfig, field string) (func() (string, error), error) {
	current := func() (string, error) {
		read := configread.New(entry)
		secret := read.Secret(field)
		if secret == "" {
			read.Failf("%[1]s is empty: set %[1]s or %[1]s_file", field)
		}
		return secret, read.Err()
	}
	_, err := current()
	return current, err
}
