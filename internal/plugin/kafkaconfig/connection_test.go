package kafkaconfig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	franzaws "github.com/twmb/franz-go/pkg/sasl/aws"
)

func parse(t *testing.T, yaml string) *service.ParsedConfig {
	t.Helper()
	conf, err := service.NewConfigSpec().Fields(Fields()...).ParseYAML(yaml, nil)
	require.NoError(t, err)
	return conf
}

func TestPasswordMechanismsLogIn(t *testing.T) {
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser(mechanism, "app", "right"))
			require.NoError(t, err)
			defer cluster.Close()
			ping := func(password string) error {
				opts, err := Options(parse(t, fmt.Sprintf(
					"{seed_brokers: ['SASL_PLAINTEXT://%s'], sasl: [{mechanism: none}, {mechanism: %s, username: app, password: %s}]}",
					cluster.ListenAddrs()[0], mechanism, password)))
				require.NoError(t, err)
				client, err := kgo.NewClient(opts...)
				require.NoError(t, err)
				defer client.Close()
				return client.Ping(t.Context())
			}
			require.NoError(t, ping("right"))
			require.Error(t, ping("wrong"))
		})
	}
}

func TestRotatedTokenIsSentOnTheNextConnection(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	mechanisms, err := saslMechanisms(parse(t, fmt.Sprintf(
		"{seed_brokers: [b], sasl: [{mechanism: OAUTHBEARER, token_file: %q, extensions: {pool: p1}}]}", path)))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("\ufeffnew\r\n"), 0o600))
	_, first, err := mechanisms[0].Authenticate(t.Context(), "b:9092")
	require.NoError(t, err)
	assert.Equal(t, "n,,\x01auth=Bearer new\x01pool=p1\x01\x01", string(first))
}

func TestBadSettingsNameTheField(t *testing.T) {
	for yaml, want := range map[string]string{
		"{seed_brokers: [' , ']}":                                                              "seed_brokers is empty",
		"{seed_brokers: ['app:hunter2@b:9092']}":                                               "put credentials under sasl",
		"{seed_brokers: [b], sasl: [{mechanism: PLAIN, password: hunter2}]}":                   "username is empty",
		"{seed_brokers: [b], sasl: [{mechanism: PLAIN, username: app}]}":                       "set password or password_file",
		"{seed_brokers: [b], sasl: [{mechanism: OAUTHBEARER, token: hunter2, token_file: f}]}": "token_file",
		"{seed_brokers: [b], sasl: [{mechanism: AWS_MSK_IAM, aws: {credentials: {id: a}}}]}":   "both id and secret",
	} {
		_, err := Options(parse(t, yaml))
		require.ErrorContains(t, err, want, yaml)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func decodePayload(t *testing.T, payload []byte) map[string]string {
	t.Helper()
	var fields map[string]string
	require.NoError(t, json.Unmarshal(payload, &fields))
	delete(fields, "user-agent")
	return fields
}

// Nothing is dialled: the host name is only text to sign.
func TestMSKPayloadEqualsAnIndependentSigners(t *testing.T) {
	const host = "b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com"
	_, theirs, err := franzaws.Auth{AccessKey: "AKID", SecretKey: "secret", SessionToken: "a+b/c= d"}.
		AsManagedStreamingIAMMechanism().Authenticate(t.Context(), host+":9098")
	require.NoError(t, err)
	want := decodePayload(t, theirs)
	signedAt, err := time.Parse("20060102T150405Z", want["x-amz-date"])
	require.NoError(t, err)

	creds := aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: "secret", SessionToken: "a+b/c= d"}
	ours, err := mskPayload(t.Context(), creds, host, regionInHost.FindStringSubmatch(host)[1], signedAt)
	require.NoError(t, err)
	assert.Equal(t, want, decodePayload(t, ours))
}

func TestMSKSignsWithTheAssumedRoleAndConfiguredRegion(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	var issued atomic.Int32
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		expiry := "2099-01-01T00:00:00Z"
		if issued.Add(1) == 1 {
			expiry = time.Now().Add(3 * time.Minute).UTC().Format(time.RFC3339)
		}
		assert.Equal(t, "arn:aws:iam::123456789012:role/msk", r.FormValue("RoleArn"))
		assert.Equal(t, "outside", r.FormValue("ExternalId"))
		assert.Contains(t, r.Header.Get("Authorization"), "Credential=BASE/")
		_, _ = fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ASSUMED</AccessKeyId>
<SecretAccessKey>s</SecretAccessKey><SessionToken>session</SessionToken><Expiration>`+expiry+`</Expiration>
</Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	defer sts.Close()

	mechanisms, err := saslMechanisms(parse(t, fmt.Sprintf(`
seed_brokers: [b]
sasl:
  - mechanism: AWS_MSK_IAM
    aws:
      region: us-east-2
      endpoint: %s
      credentials: {id: BASE, secret: s, role: "arn:aws:iam::123456789012:role/msk", role_external_id: outside}`, sts.URL)))
	require.NoError(t, err)
	var payload []byte
	for range 3 {
		_, payload, err = mechanisms[0].Authenticate(t.Context(), "127.0.0.1:9098")
		require.NoError(t, err)
	}
	assert.EqualValues(t, 2, issued.Load(), "credentials with minutes left are renewed, and fresh ones kept")
	fields := decodePayload(t, payload)
	assert.Regexp(t, `^ASSUMED/\d{8}/us-east-2/kafka-cluster/aws4_request$`, fields["x-amz-credential"])
	assert.Equal(t, "session", fields["x-amz-security-token"])
}
