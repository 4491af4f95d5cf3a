// Package schemaregistry registers the schema_registry_encode and schema_registry_decode processors.
package schemaregistry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/components/schemaregistry/codec"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/version"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	requestTimeout = 10 * time.Second
	maxReferences  = 500
	// latestVersion is how the client library spells "latest".
	latestVersion = -1
)

var (
	// errNotFound and errTooManyReferences are answers. Any other failure of a request is waited out.
	errNotFound          = errors.New("the registry does not have it")
	errTooManyReferences = fmt.Errorf("it refers to more than %d other schemas", maxReferences)

	errCredentials = errors.New("check basic_auth and that user's rights on the subject")
	errRefused     = errors.New("use a new subject, or relax this one's compatibility level or mode")
	errGarbled     = errors.New("the answer is not a schema registry's; check url")
)

var retryWaits = wait.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second, Jitter: 0.5}

// unusableError says that no schema can be made for a subject, which would fail every one of its messages.
type unusableError struct{ error }

func connectionFields() []*service.ConfigField {
	fields := []*service.ConfigField{
		service.NewURLField("url").
			Description("The schema registry. Several addresses of one registry, separated by commas, are tried in turn.").
			Example("http://localhost:8081"),
	}
	return append(append(fields, service.NewHTTPRequestAuthSignerFields()...), service.NewTLSField("tls"))
}

type registry struct {
	client      *sr.Client
	http        *http.Client
	log         *service.Logger
	reportFatal func(error)
	hasAnswered atomic.Bool
}

func readRegistry(read *configread.Reader, conf *service.ParsedConfig, res *service.Resources) *registry {
	opts := addressOptions(read)
	sign, err := conf.HTTPRequestAuthSignerFromParsed()
	read.Check(err)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	transport.TLSClientConfig = configread.Field(read, (*service.ParsedConfig).FieldTLS, "tls")
	r := &registry{log: res.Logger(), reportFatal: hosting.StreamOf(res).Fail, http: &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// Following one would turn a registration into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	r.client, err = sr.NewClient(append(opts,
		sr.HTTPClient(r.http),
		sr.UserAgent("snconnect/"+version.Version),
		sr.PreReq(func(req *http.Request) error { return sign(res.FS(), req) }),
	)...)
	read.Check(err)
	return r
}

// addressOptions moves credentials out of the URLs, which errors quote.
func addressOptions(read *configread.Reader) (opts []sr.ClientOpt) {
	var addresses []string
	for text := range strings.SplitSeq(read.String("url"), ",") {
		address, err := url.Parse(strings.TrimSpace(text))
		if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
			address.RawQuery != "" || address.Fragment != "" || strings.Contains(address.Path, "@") {
			read.Failf("url must look like https://host:8081; put credentials under basic_auth")
			return nil
		}
		if address.User != nil {
			password, _ := address.User.Password()
			opts = append(opts, sr.BasicAuth(address.User.Username(), password))
			address.User = nil
		}
		addresses = append(addresses, address.String())
	}
	return append(opts, sr.URLs(addresses...))
}

// hold repeats a request until the registry answers it or ctx ends. A message that failed instead would go on
// unconverted, and so would every one after it: into the topic, or into the dead letter queue.
func (r *registry) hold(ctx context.Context, purpose string, request func() error) error {
	var complained time.Time
	err := wait.Retry(ctx, retryWaits, request, func(f wait.Failure) bool {
		if isAnswer(f.Err) {
			return false
		}
		err := fmt.Errorf("schema registry: cannot %s: %w", purpose, f.Err)
		if time.Since(complained) > 30*time.Second {
			complained = time.Now()
			r.log.Errorf("%v. Messages are held meanwhile", err)
		}
		// Credentials that have worked may work again, as when they are being rotated.
		if errors.Is(err, errRefused) || errors.As(err, new(unusableError)) || errors.Is(err, errCredentials) && !r.hasAnswered.Load() {
			r.reportFatal(err)
		}
		return true
	})
	if isAnswer(err) {
		r.hasAnswered.Store(true)
		if !complained.IsZero() {
			r.log.Info("The schema registry answers again")
		}
	}
	return err
}

func isAnswer(err error) bool {
	return err == nil || errors.Is(err, errNotFound) || errors.Is(err, errTooManyReferences)
}

// explain sorts the registry's refusals. It goes by the registry's own codes, since a proxy in front of a registry
// that is down may answer 404 too, and it quotes no other body, since an error page may echo the request's headers.
func explain(err error) error {
	refusal, ok := errors.AsType[*sr.ResponseError](err)
	if !ok {
		return err
	}
	status := refusal.StatusCode
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("HTTP %d; %w", status, errCredentials)
	case refusal.Method == http.MethodPost && (status == http.StatusConflict || status == http.StatusUnprocessableEntity):
		// Apicurio gives these no code.
		return fmt.Errorf("%.1000s; %w", cmp.Or(refusal.Message, http.StatusText(status)), errRefused)
	case refusal.ErrorCode == 0:
		return fmt.Errorf("HTTP %d from %s", status, refusal.URL)
	case refusal.ErrorCode >= 40401 && refusal.ErrorCode <= 40403:
		return errNotFound
	case status == http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %.300s", errNotFound, refusal.Message) // a name that no subject may have
	default:
		return fmt.Errorf("HTTP %d: %.300s", status, refusal.Message)
	}
}

func (r *registry) latest(ctx context.Context, subject string) (id int, source codec.Source, err error) {
	found, err := r.client.SchemaByVersion(ctx, subject, latestVersion)
	if err != nil {
		return 0, source, explain(err)
	}
	if found.ID <= 0 {
		return 0, source, errGarbled
	}
	source, err = r.withReferences(ctx, found.Schema)
	return found.ID, source, err
}

func (r *registry) byID(ctx context.Context, id int) (codec.Source, error) {
	found, err := r.client.SchemaByID(ctx, id)
	if err != nil {
		return codec.Source{}, explain(err)
	}
	return r.withReferences(ctx, found)
}

func (r *registry) register(ctx context.Context, subject string, source codec.Source, normalize bool) (int, error) {
	if normalize {
		ctx = sr.WithParams(ctx, sr.Normalize)
	}
	schema := sr.Schema{Type: source.Type, Schema: source.Text}
	// Looking first lets a pipeline without the right to register use a schema that someone registered for it.
	if found, err := r.client.LookupSchema(ctx, subject, schema); err == nil && found.ID > 0 {
		return found.ID, nil
	}
	id, err := r.client.RegisterSchema(ctx, subject, schema, -1, -1)
	if err == nil && id <= 0 {
		return 0, errGarbled
	}
	return id, explain(err)
}

func (r *registry) withReferences(ctx context.Context, root sr.Schema) (codec.Source, error) {
	source := codec.Source{Type: root.Type, Text: root.Schema}
	seen := map[sr.SchemaReference]bool{}
	var visit func(sr.Schema) error
	visit = func(schema sr.Schema) error {
		if schema.Schema == "" {
			return errGarbled
		}
		for _, reference := range schema.References {
			if seen[reference] {
				continue
			}
			if seen[reference] = true; len(seen) > maxReferences {
				return errTooManyReferences
			}
			found, err := r.client.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
			if err != nil {
				return fmt.Errorf("reference %s: %w", reference.Name, explain(err))
			}
			if err := visit(found.Schema); err != nil {
				return err
			}
			source.References = append(source.References, codec.Reference{Name: reference.Name, Text: found.Schema.Schema})
		}
		return nil
	}
	err := visit(root)
	return source, err
}
