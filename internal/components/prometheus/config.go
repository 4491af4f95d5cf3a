// Package prometheus registers the prometheus metrics exporter.
package prometheus

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus/push"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

func spec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Summary("Serves metrics in Prometheus' format at `/metrics` and `/stats`, and can push them to a Pushgateway.").
		Description("This is the exporter when a pipeline names none. Characters that Prometheus does not allow in the name of a metric or label become `_`.").
		Fields(
			service.NewBoolField("use_histogram_timing").
				Description("Export timings as histograms in seconds instead of summaries in nanoseconds. Histograms can be added up across replicas; summaries are more exact for one. Names do not change, so one that ends in `_ns` then holds seconds.").
				Default(false).Advanced(),
			service.NewFloatListField("histogram_buckets").
				Description("The upper bounds of the histogram buckets, in seconds and rising. Empty means the Prometheus client's own, from 5 ms to 10 s.").
				Default([]any{}).Advanced(),
			service.NewObjectListField("summary_quantiles_objectives",
				service.NewFloatField("quantile").Description("The quantile, from 0 to 1."),
				service.NewFloatField("error").Description("How far its rank may be off. A smaller error takes more memory."),
			).
				Description("The quantiles that summaries report.").
				Default([]any{
					map[string]any{"quantile": 0.5, "error": 0.05},
					map[string]any{"quantile": 0.9, "error": 0.01},
					map[string]any{"quantile": 0.99, "error": 0.001},
				}).Advanced(),
			service.NewBoolField("add_process_metrics").
				Description("Also export the process's CPU time, memory and file descriptors.").
				Default(false).Advanced(),
			service.NewBoolField("add_go_metrics").
				Description("Also export the Go runtime's goroutines, heap and garbage collections.").
				Default(false).Advanced(),
			service.NewURLField("push_url").
				Description("A Pushgateway that receives the metrics at shutdown, for runs too short to be scraped. Leave out the `/metrics/job/...` part.").
				Optional().Advanced(),
			service.NewStringField("push_interval").
				Description("Also push this often while running.").
				Example("30s").Optional().Advanced(),
			service.NewStringField("push_job_name").
				Description("The `job` to push under. Each push replaces that job's metrics, so give each process its own.").
				Default("benthos_push").Advanced(),
			service.NewObjectField("push_basic_auth",
				service.NewStringField("username").Description("The user name.").Default(""),
				service.NewStringField("password").Description("The password.").Default("").Secret(),
			).Description("Credentials for the Pushgateway.").Advanced(),
			service.NewStringField("file_output_path").
				Description("A file that receives the metrics at shutdown, in the text format that the node exporter's textfile collector reads.").
				Default("").Advanced(),
		)
}

func init() {
	service.MustRegisterMetricsExporter("prometheus", spec(), func(parsed *service.ParsedConfig, log *service.Logger) (service.MetricsExporter, error) {
		conf, err := parseConfig(parsed)
		if err != nil {
			return nil, fmt.Errorf("prometheus: %w", err)
		}
		return newExporter(conf, log), nil
	})
}

type config struct {
	histograms     bool
	buckets        []float64
	objectives     map[float64]float64
	processMetrics bool
	goMetrics      bool
	filePath       string
	pushInterval   time.Duration
	pusher         *push.Pusher // nil without push_url
}

func parseConfig(parsed *service.ParsedConfig) (config, error) {
	read := configread.New(parsed)
	conf := config{
		histograms:     read.Bool("use_histogram_timing"),
		buckets:        configread.Field(read, (*service.ParsedConfig).FieldFloatList, "histogram_buckets"),
		objectives:     readObjectives(read),
		processMetrics: read.Bool("add_process_metrics"),
		goMetrics:      read.Bool("add_go_metrics"),
		filePath:       read.String("file_output_path"),
		pushInterval:   readPushInterval(read),
		pusher:         readPusher(read),
	}
	for i := 1; i < len(conf.buckets); i++ {
		if conf.buckets[i] <= conf.buckets[i-1] {
			read.Failf("histogram_buckets must rise, but %v follows %v", conf.buckets[i], conf.buckets[i-1])
		}
	}
	return conf, read.Err()
}

func readObjectives(read *configread.Reader) map[float64]float64 {
	const field = "summary_quantiles_objectives"
	objectives := map[float64]float64{}
	for _, entry := range configread.Field(read, (*service.ParsedConfig).FieldObjectList, field) {
		quantile, quantileErr := entry.FieldFloat("quantile")
		margin, marginErr := entry.FieldFloat("error")
		read.Check(errors.Join(quantileErr, marginErr), field)
		if quantile < 0 || quantile > 1 || margin < 0 || margin > 1 {
			read.Failf("%s: quantile %v and error %v must both be from 0 to 1", field, quantile, margin)
		}
		objectives[quantile] = margin
	}
	return objectives
}

// readPushInterval takes an empty field for an unset one, as an unset environment variable leaves it so.
func readPushInterval(read *configread.Reader) time.Duration {
	text := read.String("push_interval")
	interval, err := time.ParseDuration(text)
	switch {
	case text == "":
	case read.String("push_url") == "":
		read.Failf("push_interval is set without push_url")
	case err != nil || interval <= 0:
		read.Failf("push_interval %q must be a positive duration, such as 30s", text)
	}
	return interval
}

func readPusher(read *configread.Reader) *push.Pusher {
	address := read.String("push_url")
	if address == "" {
		return nil
	}
	gateway, err := url.Parse(address)
	if err != nil || gateway.Host == "" {
		read.Failf("push_url must look like http://host:9091")
		return nil
	}
	username, password := read.String("push_basic_auth", "username"), read.String("push_basic_auth", "password")
	// The push client quotes its URL in errors, so credentials move out of it.
	if username == "" {
		username = gateway.User.Username()
		password, _ = gateway.User.Password()
	}
	gateway.User = nil
	pusher := push.New(gateway.String(), read.String("push_job_name")).Client(&http.Client{Timeout: pushTimeout})
	if username != "" {
		pusher.BasicAuth(username, password)
	}
	return pusher
}
