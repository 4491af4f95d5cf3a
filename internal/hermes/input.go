package hermes

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// InputSpec describes the servicenow_hermes input.
func InputSpec() *service.ConfigSpec {
	cluster := func(name, ports string) *service.ConfigField {
		return service.NewObjectField(name,
			portsField(ports),
			service.NewStringField("consumer_group").
				Description("The group on this cluster, in place of the common one, so that a group that another product used resumes.").Default(""),
		).Description("The cluster that is usually on ports " + ports + ".").Advanced()
	}
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Reads topics from both clusters of ServiceNow's Hermes.").
		Description("Hermes is two separate Kafka clusters, and writes move between them. This input reads both and commits to each "+
			"separately, after acknowledgement; one that is down, idle or lacks a topic never holds up the other. Order holds within a "+
			"partition of one cluster. Hermes gives no order across the two. Unless it is told otherwise, snconnect's `kafka_franz` output "+
			"writes these messages as they were read: key, headers, timestamp and tombstone.\n\n"+kafkaio.MetadataDocs+
			"| `hermes_cluster` | `1` or `2`, as text |\n"+
			"| `hermes_topic` | The topic without `snc.<instance>.` |\n").
		Fields(connectionFields()...).
		Fields(
			service.NewStringListField("topics").
				Description("Topics to read, with or without `snc.<instance>.` in front. An item may hold several, separated by commas.").
				Example([]string{"sn_streamconnect.incidents"}).Default([]string{}),
			service.NewStringListField("topic_patterns").
				Description("Also read each topic whose whole name, short or full, one of these regular expressions matches. "+
					"Hermes' internal topics and failover copies never match.").
				Example([]string{`sn_logstoanalytics\..*`}).Default([]string{}),
			service.NewStringListField("exclude_patterns").
				Description("Leave out topics that `topic_patterns` selects and one of these matches in the same way.").Default([]string{}).Advanced(),
			service.NewStringField("consumer_group").
				Description("The group on both clusters, with or without `snc.<instance>.` in front. Processes with one group share its partitions. "+
					"Required unless each cluster has its own.").Example("snconnect").Default(""),
			cluster("cluster_1", "4100-4103"),
			cluster("cluster_2", "4200-4203"),
			service.NewStringAnnotatedEnumField("start_offset", map[string]string{
				"earliest": "The oldest record.",
				"latest":   "What is written after the input first starts.",
			}).Description("Where to start in a partition for which the group has no offset.").Default("earliest"),
			kafkaio.DataLossField("fail"),
			service.NewDurationField("stall_after").
				Description("How long a partition may have records waiting without advancing before the input shows as stalled and not ready.").
				Default("2m").Advanced(),
			service.NewIntField("checkpoint_limit").
				Description("The most messages of one partition that are unacknowledged at a time, and so the largest batch.").Default(1024).Advanced(),
			service.NewDurationField("commit_period").
				Description("How often acknowledged offsets are committed. A crash repeats up to this much.").Default("1s").Advanced(),
			service.NewDurationField("session_timeout").
				Description("How long after a crash the group gives this process's partitions away. Shorter recovers sooner and tolerates shorter pauses.").
				Default("15s").Advanced(),
			service.NewStringField("instance_id").
				Description("A fixed member name, different for each process. A restart within `session_timeout` then gets its partitions back at once.").
				Default("").Advanced(),
			service.NewDurationField("topic_refresh_period").
				Description("How often to look for new topics that match `topic_patterns`.").Default("30s").Advanced(),
		).
		Fields(operationFields()...)
}

// InputConfig is a parsed servicenow_hermes input.
type InputConfig struct {
	Connection
	Clusters [2]Endpoint
	Topics   []string          // full names
	Match    func(string) bool // of a full name; nil without patterns

	consumer kafka.ConsumerConfig
}

// ParseInput reads a config that InputSpec parsed, and loads its certificates. It opens no connection.
func ParseInput(conf *service.ParsedConfig) (InputConfig, error) {
	r := &kafkaconfig.Reader{Conf: conf}
	cfg := InputConfig{Connection: readConnection(r)}
	for i := range cfg.Clusters {
		field := "cluster_" + strconv.Itoa(i+1)
		cfg.Clusters[i] = cfg.readEndpoint(r, "cluster "+strconv.Itoa(i+1), field, "ports")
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

	session := r.Period("session_timeout")
	cfg.consumer = kafka.ConsumerConfig{
		Client:           []kgo.Opt{kgo.SessionTimeout(session), kgo.HeartbeatInterval(min(session/5, 3*time.Second)), kgo.FetchMaxBytes(8 << 20), kgo.FetchMaxWait(time.Second)},
		Log:              cfg.log,
		Topics:           cfg.Topics,
		Match:            cfg.Match,
		Start:            kafka.Start(r.Choice("start_offset", "earliest", "latest")),
		ReadCommitted:    true,
		RebalanceTimeout: 45 * time.Second,
		CommitPeriod:     r.Period("commit_period"),
		ProbePeriod:      min(cfg.statusInterval, 5*time.Second),
		DiscoveryPeriod:  r.Period("topic_refresh_period"),
		StallAfter:       r.Period("stall_after"),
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

func (cfg *InputConfig) readTopics(r *kafkaconfig.Reader) {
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
		cfg.Match = cfg.Instance.matcher(include, exclude)
	case len(exclude) > 0:
		r.Failf("exclude_patterns applies only to topic_patterns: set that, or remove it")
	case len(cfg.Topics) == 0:
		r.Failf("there is nothing to read: set topics or topic_patterns")
	}
}

// NewInput builds the input.
func NewInput(cfg InputConfig, res *service.Resources) (service.BatchInput, error) {
	var (
		sources []kafkaio.Source
		sides   []side
	)
	for i, endpoint := range cfg.Clusters {
		consumerCfg, cluster := cfg.consumer, strconv.Itoa(i+1)
		consumerCfg.Name, consumerCfg.Group = endpoint.Name, endpoint.Group
		consumerCfg.Client = append(cfg.ClientOptions(endpoint), consumerCfg.Client...)
		consumer, err := kafka.NewConsumer(consumerCfg)
		if err != nil {
			return nil, err
		}
		sources = append(sources, kafkaio.Source{Consumer: consumer, Identity: identity, Meta: func(topic string) []kafkaio.Meta {
			return []kafkaio.Meta{{Key: "hermes_cluster", Value: cluster}, {Key: "hermes_topic", Value: cfg.Instance.ShortTopic(topic)}}
		}})
		sides = append(sides, side{cluster, consumer.Status})
	}
	status := newReporter(cfg.Connection, "from_hermes", sides, res)
	return kafkaio.NewInput(kafkaio.InputConfig{Sources: sources, Log: res.Logger(), Replicate: true, Report: status.run}), nil
}
