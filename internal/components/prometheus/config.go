// Package prometheus registers the prometheus metrics exporter.
package prometheus

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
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
	push           pushConfig
}

type pushConfig struct {
	url, job           string
	username, password string
	interval           time.Duration
}

func parseConfig(parsed *service.ParsedConfig) (conf config, err error) {
	if conf.histograms, err = parsed.FieldBool("use_histogram_timing"); err != nil {
		return conf, err
	}
	if conf.buckets, err = parsed.FieldFloatList("histogram_buckets"); err != nil {
		return conf, err
	}
	for i := 1; i < len(conf.buckets); i++ {
		if conf.buckets[i] <= conf.buckets[i-1] {
			return conf, fmt.Errorf("histogram_buckets must rise, but %v follows %v", conf.buckets[i], conf.buckets[i-1])
		}
	}
	if conf.objectives, err = parseObjectives(parsed); err != nil {
		return conf, err
	}
	if conf.processMetrics, err = parsed.FieldBool("add_process_metrics"); err != nil {
		return conf, err
	}
	if conf.goMetrics, err = parsed.FieldBool("add_go_metrics"); err != nil {
		return conf, err
	}
	if conf.filePath, err = parsed.FieldString("file_output_path"); err != nil {
		return conf, err
	}
	conf.push, err = parsePush(parsed)
	return conf, err
}

func parseObjectives(parsed *service.ParsedConfig) (map[float64]float64, error) {
	entries, err := parsed.FieldObjectList("summary_quantiles_objectives")
	if err != nil {
		return nil, err
	}
	objectives := map[float64]float64{}
	for _, entry := range entries {
		quantile, err := entry.FieldFloat("quantile")
		if err != nil {
			return nil, err
		}
		margin, err := entry.FieldFloat("error")
		if err != nil {
			return nil, err
		}
		if quantile < 0 || quantile > 1 || margin < 0 || margin > 1 {
			return nil, fmt.Errorf("summary_quantiles_objectives: quantile %v and error %v must both be from 0 to 1", quantile, margin)
		}
		objectives[quantile] = margin
	}
	return objectives, nil
}

func parsePush(parsed *service.ParsedConfig) (conf pushConfig, err error) {
	// Both are optional, and an unset environment variable leaves them empty.
	address, _ := parsed.FieldString("push_url")
	interval, _ := parsed.FieldString("push_interval")
	if address == "" {
		if interval != "" {
			return conf, errors.New("push_interval is set without push_url")
		}
		return conf, nil
	}
	if interval != "" {
		if conf.interval, err = time.ParseDuration(interval); err != nil || conf.interval <= 0 {
			return conf, fmt.Errorf("push_interval %q must be a positive duration, such as 30s", interval)
		}
	}
	if conf.job, err = parsed.FieldString("push_job_name"); err != nil {
		return conf, err
	}
	if conf.username, err = parsed.FieldString("push_basic_auth", "username"); err != nil {
		return conf, err
	}
	if conf.password, err = parsed.FieldString("push_basic_auth", "password"); err != nil {
		return conf, err
	}
	gateway, err := url.Parse(address)
	if err != nil || gateway.Host == "" {
		return conf, errors.New("push_url must look like http://host:9091")
	}
	// The push client quotes its URL in errors, so credentials move out of it.
	if gateway.User != nil && conf.username == "" {
		conf.username = gateway.User.Username()
		conf.password, _ = gateway.User.Password()
	}
	gateway.User = nil
	conf.url = gateway.String()
	return conf, nil
}
