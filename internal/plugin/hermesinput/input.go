package hermesinput

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hermesio"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/portion"
)

// Config is a parsed servicenow_hermes input.
type Config struct {
	hermes.Connection
	Clusters [2]hermes.Endpoint
	Topics   []string          // full names
	Match    func(string) bool // of a full name; nil without patterns

	consumer       kafka.ConsumerConfig
	statusInterval time.Duration
	onHandover     string
}

// Parse reads a config that Spec parsed, and loads its certificates. It opens no connection.
func Parse(conf *service.ParsedConfig) (Config, error) {
	r := configread.New(conf)
	cfg := Config{Connection: hermesio.ReadConnection(r, conf), statusInterval: r.PositiveDuration("status_interval")}
	for i := range cfg.Clusters {
		field := "cluster_" + strconv.Itoa(i+1)
		cfg.Clusters[i] = hermesio.ReadEndpoint(r, cfg.Connection, "cluster "+strconv.Itoa(i+1), field, "ports")
		name := cmp.Or(r.String(field, "consumer_group"), r.String("consumer_group"))
		if name == "" {
			r.Failf("consumer_group is empty: name the group that stores the position, such as snconnect")
		}
		group, err := cfg.Instance.Group(name)
		r.Check(err)
		cfg.Clusters[i].Group = group
	}
	if slices.ContainsFunc(cfg.Clusters[0].Addresses, func(a string) bool { return slices.Contains(cfg.Clusters[1].Addresses, a) }) {
		r.Failf("cluster_1 and cluster_2 share a port, so one cluster would go unread: give each its own")
	}
	cfg.readTopics(r)
	cfg.onHandover = kafkaio.ReadHandover(r)

	session := r.PositiveDuration("session_timeout")
	cfg.consumer = kafka.ConsumerConfig{
		Client: []kgo.Opt{
			kgo.SessionTimeout(session), kgo.HeartbeatInterval(min(session/5, 3*time.Second)), kgo.FetchMaxBytes(8 << 20),
		},
		Topics:           cfg.Topics,
		Match:            cfg.Match,
		Start:            kafka.Start(r.Choice("start_offset", "earliest", "latest")),
		ReadCommitted:    true,
		RebalanceTimeout: 45 * time.Second,
		CommitPeriod:     r.PositiveDuration("commit_period"),
		ProbePeriod:      min(cfg.statusInterval, 5*time.Second),
		DiscoveryPeriod:  r.PositiveDuration("topic_refresh_period"),
		StallAfter:       r.PositiveDuration("stall_after"),
		BatchRecords:     r.Int(1, math.MaxInt32, "checkpoint_limit"),
		BatchBytes:       1 << 20,
		BufferBytes:      2 << 20,
		FailOnDataLoss:   r.Choice("on_data_loss", "fail", "continue") == "fail",
	}
	if id := r.String("instance_id"); id != "" {
		cfg.consumer.Client = append(cfg.consumer.Client, kgo.InstanceID(id))
	}
	return cfg, r.Err()
}

func (cfg *Config) readTopics(r *configread.Reader) {
	for _, name := range kafkaconfig.SplitCommas(r.Strings("topics")) {
		full, err := cfg.Instance.Topic(name)
		r.Check(err)
		cfg.Topics = append(cfg.Topics, full)
	}
	whole := func(field string) (anchored []*regexp.Regexp) {
		// Blanks are dropped so that an unset environment variable can stand in the list.
		sources := slices.DeleteFunc(slices.Clone(r.Strings(field)), func(s string) bool { return s == "" })
		for _, p := range r.Patterns(field, sources) {
			anchored = append(anchored, r.Patterns(field, []string{"^(?:" + p.String() + ")$"})...)
		}
		return anchored
	}
	include, exclude := whole("topic_patterns"), whole("exclude_patterns")
	switch {
	case len(include) > 0:
		cfg.Match = cfg.Instance.Matcher(include, exclude)
	case len(exclude) > 0:
		r.Failf("exclude_patterns applies only to topic_patterns: set that, or remove it")
	case len(cfg.Topics) == 0:
		r.Failf("there is nothing to read: set topics or topic_patterns")
	}
}

// New builds the input.
func New(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	cfg, err := Parse(conf)
	if err != nil {
		return nil, err
	}
	return cfg.build(res)
}

func (cfg *Config) build(res *service.Resources) (service.BatchInput, error) {
	var (
		sources []kafkaio.Source
		sides   []hermes.Side
	)
	// A partition that was paused waits out the fetch of the idle ones. That matters less than the requests of many replications.
	junction, fetchWait := kafkaio.JunctionOf(res), time.Second
	if junction.Replication() != nil {
		cfg.consumer.Unclaimed, fetchWait = true, 5*time.Second
	}
	cfg.consumer.Into, cfg.consumer.Client = junction.Into, append(cfg.consumer.Client, kgo.FetchMaxWait(fetchWait))
	for i, endpoint := range cfg.Clusters {
		consumerCfg, cluster := cfg.consumer, strconv.Itoa(i+1)
		consumerCfg.Name, consumerCfg.Group, consumerCfg.Log = endpoint.Name, endpoint.Group, res.Logger()
		consumerCfg.Client = append(cfg.ClientOptions(endpoint), consumerCfg.Client...)
		consumer, err := kafka.NewConsumer(consumerCfg)
		if err != nil {
			return nil, err
		}
		sources = append(sources, kafkaio.Source{Consumer: consumer, Identity: hermes.Identity, Meta: func(topic string) []kafkaio.Meta {
			return []kafkaio.Meta{{Key: meta.HermesCluster, Value: cluster}, {Key: meta.HermesTopic, Value: cfg.Instance.ShortTopic(topic)}}
		}})
		sides = append(sides, hermes.Side{Cluster: cluster, Status: consumer.Status})
	}
	status := hermesio.NewReporter(res, "from_hermes", cfg.Stores, cfg.statusInterval, sides...)
	var input *kafkaio.Input
	input = kafkaio.NewInput(res, kafkaio.InputConfig{
		Sources: sources, Log: res.Logger(), Handover: kafkaio.NewHandover(cfg.onHandover, res), Replicate: true,
		Stream: hosting.StreamOf(res),
		Report: func(ctx context.Context) { status.Run(ctx, hermesio.FromHermes(res, cfg.Instance, input)) },
	})
	return portion.Input(res, input, portion.HandBack), nil
}
