// Package connection holds the config fields that the servicenow_table input and output share, and makes a client from them.
package connection

import (
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Fields returns the connection's config fields.
func Fields() []*service.ConfigField {
	retry := servicenow.DefaultRetry
	return []*service.ConfigField{
		service.NewStringField("url").
			Description("The instance: its name, its address, or any URL of it pasted from a browser.").
			Examples("acme", "https://acme.service-now.com"),
		service.NewStringField("base_path").Default("").Advanced().
			Description("A gateway's prefix, which goes before `/api` and `/oauth_token.do`. A path in `url` is not used.").
			Example("/itsm/prod"),
		service.NewStringMapField("headers").Default(map[string]any{}).Secret().Advanced().
			Description("Headers for every request to the host in `url`, such as a gateway's key. An `auth.token_url` on another host " +
				"does not get them. The values are treated as secrets. A header with an empty value is not sent.").
			Example(map[string]any{"X-Gateway-Key": "${GATEWAY_KEY}"}),
		service.NewObjectField("auth", authFields()...).Description("How to log in."),
		service.NewIntField("max_concurrent_requests").Default(servicenow.DefaultMaxConcurrent).
			Description("Requests in flight to this instance, shared by every component in the process; where they differ the " +
				"smallest holds. A 429 halves it, and it then recovers. An instance runs about four integration requests at once " +
				"per node, and more than that only queue.").
			LintRule(`root = if this.number() < 1 { ["must be at least 1"] }`),
		service.NewBoolField("reuse_sessions").Default(true).Advanced().
			Description("Keep one session on the instance for each request in flight, and renew it every ten minutes. Otherwise every " +
				"request leaves a session behind until it idles out, and thousands of them can exhaust a node."),
		service.NewIntField("requests_per_hour").Default(0).
			Description("The most requests in any 60 minutes by this user to this instance; 0 is no cap. Every component in the " +
				"process shares it, and where they differ the smallest holds for all. Polls are slowed to fit, and other requests " +
				"wait. Each process counts by itself, so divide the instance's limit among replicas.").
			Example(4500).
			LintRule(`root = if this.number() < 0 { ["must be at least 0"] }`),
		service.NewDurationField("timeout").Default(servicenow.DefaultTimeout.String()).Advanced().
			Description("The time allowed for one request, to the last byte of its answer. The default is above the " +
				"instance's own 60 s quota, so that the instance gets to say why it gave up."),
		service.NewStringField("max_response_bytes").Default(humanize.IBytes(servicenow.DefaultMaxResponseBytes)).Advanced().
			Description("The largest answer accepted, after decompression. A page that exceeds it is asked for again with fewer rows."),
		service.NewObjectField("retry",
			service.NewIntField("max_attempts").Default(retry.MaxAttempts).Description("Tries per request, the first included."),
			service.NewDurationField("initial_interval").Default(retry.InitialInterval.String()).
				Description("The first wait. It doubles with each try, and varies by half either way."),
			service.NewDurationField("max_interval").Default(retry.MaxInterval.String()).Description("The longest wait."),
			service.NewDurationField("max_elapsed_time").Default(retry.MaxElapsed.String()).
				Description("No further try begins after this long."),
		).Advanced().Description("Repeats of a request after a transient failure. When they are spent the failure is logged and the " +
			"stream holds and tries again; nothing is dropped. `Retry-After` is honoured however long it is."),
		service.NewObjectField("tls", storeconfig.Fields()...).Optional().Advanced().
			Description("A client certificate (`keystore`) and a private CA (`truststore`), each as PKCS12 or PEM."),
		service.NewStringField("proxy_url").Default("").Secret().Advanced().
			Description("An http, https or socks5 proxy, with its login if it needs one. It serves token requests too. When " +
				"empty, `HTTPS_PROXY` and `NO_PROXY` apply.").
			Example("http://proxy.example.com:3128"),
	}
}

func authFields() []*service.ConfigField {
	return slices.Concat(
		[]*service.ConfigField{
			service.NewStringAnnotatedEnumField("type", map[string]string{
				string(servicenow.AuthBasic):  "`username` and `password` on every request.",
				string(servicenow.AuthOAuth2): "OAuth 2.0, by `grant`.",
				string(servicenow.AuthAPIKey): "`api_key` in the `x-sn-apikey` header.",
				string(servicenow.AuthNone):   "Only the client certificate in `tls.keystore`.",
			}).Default(string(servicenow.AuthBasic)).Description("The kind of login."),
			service.NewStringField("username").Default("").Description("The user, for `basic` and for the `password` and `jwt_bearer` grants."),
		},
		configread.SecretFields("password", "The user's password."),
		advanced(slices.Concat(
			configread.SecretFields("api_key", "The REST API key."),
			[]*service.ConfigField{
				service.NewStringEnumField("grant",
					string(servicenow.GrantClientCredentials), string(servicenow.GrantPassword), string(servicenow.GrantJWTBearer)).
					Default(string(servicenow.GrantClientCredentials)).
					Description("The OAuth grant. `password` renews with its refresh token."),
				service.NewStringField("client_id").Default("").Description("The OAuth application's client ID."),
			},
			configread.SecretFields("client_secret", "The OAuth application's secret. A public client has none."),
			[]*service.ConfigField{
				service.NewStringField("token_url").Default("").Description("The token endpoint; when empty, the instance's `/oauth_token.do`."),
				service.NewStringField("scope").Default("").Description("OAuth scopes, separated by spaces; sent only when set."),
			},
			configread.SecretFields("private_key", "The RSA or ECDSA key, in PEM, that signs `jwt_bearer` assertions."),
			configread.SecretFields("private_key_password", "The password of an encrypted `private_key`."),
			[]*service.ConfigField{
				service.NewStringField("key_id").Default("").Description("The assertion's `kid`, which picks the JWT verifier map."),
				service.NewStringField("issuer").Default("").Description("The assertion's `iss`; when empty, `client_id`."),
			},
		)),
	)
}

func advanced(fields []*service.ConfigField) []*service.ConfigField {
	for _, field := range fields {
		field.Advanced()
	}
	return fields
}
