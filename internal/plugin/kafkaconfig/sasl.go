package kafkaconfig

import (
	"context"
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

func saslMechanisms(conf *service.ParsedConfig) (mechanisms []sasl.Mechanism, err error) {
	list := configread.New(conf)
	for i, entry := range configread.Field(list, (*service.ParsedConfig).FieldObjectList, "sasl") {
		read := configread.New(entry)
		name := strings.ToUpper(read.String("mechanism"))
		switch name {
		case "NONE":
		case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
			mechanisms = append(mechanisms, passwordMechanism(name, read, entry))
		case "OAUTHBEARER":
			mechanisms = append(mechanisms, tokenMechanism(read, entry))
		case mskIAMName:
			mechanism, err := mskIAMMechanism(entry.Namespace("aws"))
			read.Check(err)
			mechanisms = append(mechanisms, mechanism)
		default:
			read.Failf("not supported: use none, PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM")
		}
		if err := read.Err(); err != nil {
			return nil, fmt.Errorf("sasl[%d] (%s): %w", i, name, err)
		}
	}
	return mechanisms, list.Err()
}

func passwordMechanism(name string, read *configread.Reader, entry *service.ParsedConfig) sasl.Mechanism {
	user := read.String("username")
	if user == "" {
		read.Failf("username is empty: set it, or use mechanism none")
	}
	password := secretSource(read, entry, "password")
	if name == "PLAIN" {
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			pass, err := password()
			return plain.Auth{User: user, Pass: pass}, err
		})
	}
	auth := func(context.Context) (scram.Auth, error) {
		pass, err := password()
		return scram.Auth{User: user, Pass: pass}, err
	}
	if name == "SCRAM-SHA-256" {
		return scram.Sha256(auth)
	}
	return scram.Sha512(auth)
}

func tokenMechanism(read *configread.Reader, entry *service.ParsedConfig) sasl.Mechanism {
	token := secretSource(read, entry, "token")
	extensions := configread.Field(read, (*service.ParsedConfig).FieldStringMap, "extensions")
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		current, err := token()
		return oauth.Auth{Token: current, Extensions: extensions}, err
	})
}

// secretSource checks that a field or its _file twin holds a secret, and returns a function that reads it afresh.
func secretSource(check *configread.Reader, entry *service.ParsedConfig, field string) func() (string, error) {
	current := func() (string, error) {
		read := configread.New(entry)
		secret := read.Secret(field)
		if secret == "" {
			read.Failf("%[1]s is empty: set %[1]s or %[1]s_file", field)
		}
		return secret, read.Err()
	}
	_, err := current()
	check.Check(err)
	return current
}
