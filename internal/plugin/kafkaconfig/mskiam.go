package kafkaconfig

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sasl"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

const mskIAMName = "AWS_MSK_IAM"

func awsField() *service.ConfigField {
	text := func(name, description string) *service.ConfigField {
		return service.NewStringField(name).Description(description).Default("")
	}
	return service.NewObjectField("aws",
		text("region", "The region for STS, and for brokers whose host name does not hold one. Empty: the AWS environment's."),
		text("endpoint", "Another URL for STS, such as a VPC endpoint."),
		service.NewObjectField("credentials",
			text("profile", "A profile in the shared AWS config files."),
			text("id", "An access key id."),
			text("secret", "The secret of that access key.").Secret(),
			text("token", "The session token, for temporary credentials.").Secret(),
			service.NewBoolField("from_ec2_role").Description("Use only the role of the EC2 machine.").Default(false),
			text("role", "The ARN of a role to assume with the credentials found."),
			text("role_external_id", "The external id that the role asks for."),
		).Description("With none set, the AWS SDK's usual search applies: environment, shared files, then the pod's or machine's role."),
	).Description("Settings for AWS_MSK_IAM.")
}

func mskIAMMechanism(conf *service.ParsedConfig) (sasl.Mechanism, error) {
	read := configread.New(conf)
	credential := func(name string) string { return read.String("credentials", name) }
	id, secret, role, externalID := credential("id"), credential("secret"), credential("role"), credential("role_external_id")
	endpoint := read.String("endpoint")
	options := []func(*config.LoadOptions) error{
		config.WithRegion(read.String("region")), config.WithSharedConfigProfile(credential("profile")),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	switch {
	case (id == "") != (secret == ""):
		read.Failf("aws.credentials needs both id and secret, or neither")
	case id != "":
		static := credentials.NewStaticCredentialsProvider(id, secret, credential("token"))
		options = append(options, config.WithCredentialsProvider(static))
	case read.Bool("credentials", "from_ec2_role"):
		options = append(options, config.WithCredentialsProvider(ec2rolecreds.New()))
	}
	if err := read.Err(); err != nil {
		return nil, err
	}
	loaded, err := config.LoadDefaultConfig(context.Background(), options...)
	if err != nil {
		return nil, fmt.Errorf("cannot load the AWS configuration: %w", err)
	}
	if role == "" {
		return mskIAM{loaded.Credentials, loaded.Region}, nil
	}
	if loaded.Region == "" {
		return nil, errors.New("assuming aws.credentials.role needs a region: set aws.region")
	}
	if endpoint != "" {
		loaded.BaseEndpoint = &endpoint
	}
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), role, func(o *stscreds.AssumeRoleOptions) {
		if externalID != "" {
			o.ExternalID = &externalID
		}
	})
	return mskIAM{aws.NewCredentialsCache(assumed, renewEarly), loaded.Region}, nil
}

// renewEarly keeps a login from being signed with credentials about to expire: MSK ends the session when they do, and
// refuses one that would be too short.
func renewEarly(options *aws.CredentialsCacheOptions) { options.ExpiryWindow = 5 * time.Minute }

// mskIAM signs with the AWS SDK. franz-go's own mechanism cannot be given a region, so it fails for brokers behind a
// custom host name.
type mskIAM struct {
	credentials aws.CredentialsProvider
	region      string
}

var regionInHost = regexp.MustCompile(`\.([a-z]+(?:-[a-z0-9]+)+-\d+)\.(?:vpce\.)?(?:amazonaws\.|api\.aws)`)

func (mskIAM) Name() string { return mskIAMName }

func (m mskIAM) Authenticate(ctx context.Context, address string) (sasl.Session, []byte, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, nil, err
	}
	region := m.region
	if match := regionInHost.FindStringSubmatch(strings.ToLower(host)); match != nil {
		region = match[1]
	}
	if region == "" {
		return nil, nil, fmt.Errorf("the broker name %s holds no AWS region: set aws.region in the sasl entry", host)
	}
	current, err := m.credentials.Retrieve(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot get AWS credentials for MSK: %w", err)
	}
	payload, err := mskPayload(ctx, current, host, region, time.Now())
	return m, payload, err
}

func (mskIAM) Challenge(answer []byte) (done bool, reply []byte, err error) {
	if len(answer) == 0 {
		return false, nil, errors.New("the broker gave an empty answer to AWS_MSK_IAM authentication")
	}
	return true, nil, nil
}

// mskPayload is the query of a presigned Connect request, as a JSON object with lower-case keys.
func mskPayload(ctx context.Context, creds aws.Credentials, host, region string, now time.Time) ([]byte, error) {
	query := url.Values{"Action": {"kafka-cluster:Connect"}, "X-Amz-Expires": {"900"}}
	request := &http.Request{
		Method: http.MethodGet,
		URL:    &url.URL{Scheme: "kafka", Host: host, Path: "/", RawQuery: query.Encode()},
		Header: http.Header{},
	}
	emptyBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, creds, request, emptyBody, "kafka-cluster", region, now)
	if err != nil {
		return nil, err
	}
	_, rawQuery, _ := strings.Cut(signed, "?")
	if query, err = url.ParseQuery(rawQuery); err != nil {
		return nil, err
	}
	payload := map[string]string{"version": "2020_10_22", "host": host, "user-agent": "snconnect"}
	for key := range query {
		payload[strings.ToLower(key)] = query.Get(key)
	}
	return json.Marshal(payload)
}
