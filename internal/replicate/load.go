package replicate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	maxFileBytes = 4 << 20
	// MaxReplications is the most that one file may have.
	MaxReplications = 2000
	// hermesName stands where the name of a local cluster does.
	hermesName = "SN"
)

// clusterName leaves out the marks that part the ends in a replication's name.
var clusterName = regexp.MustCompile(`^[^\pC\[\]>]{1,64}$`)

// Load reads a replication file. Errors name its lines.
func Load(path string) (*File, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read returns what Parse takes.
func Read(path string) ([]byte, error) {
	data, err := userfile.Read(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return data, nil
}

// Parse is Load for a file that has been read.
func Parse(path string, data []byte) (*File, error) {
	words, err := vocabularies()
	if err != nil {
		return nil, err
	}
	text, err := userfile.Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := pipeline.CheckSecretQuotingOf(path, []byte(text)); err != nil {
		return nil, err
	}
	l := loader{file: &File{Path: path, data: data}, words: words}
	if l.root, err = pipeline.ParseValue(text); err == nil {
		err = l.load()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return l.file, nil
}

// loader fills in a File.
type loader struct {
	fieldReader
	file  *File
	root  pipeline.Value
	words map[string]vocabulary
}

// load goes in steps, each of which relies on those before it.
func (l *loader) load() error {
	switch {
	case !l.root.Exists():
		return errors.New("the file is empty; to stop every replication, write active: false on each cluster")
	case l.root.Field("input").Exists():
		return errors.New("this is a pipeline, not a replication file: give it to `snconnect run`")
	}
	for _, step := range []func(){func() { l.checkNames(l.root) }, l.readTop, l.readClusters, l.lint, l.checkTogether} {
		if step(); len(l.problems) > 0 {
			return l.err()
		}
	}
	return nil
}

func (l *loader) readTop() {
	if !l.hasOnly(l.root, "a replication file", fileFields) {
		return
	}
	l.file.Service = overlay(ServiceFields, l.root)
	l.file.ShutdownTimeout = l.duration(l.root, "shutdown_timeout", 20*time.Second)
	l.require(l.root, "clusters", "list the local Kafka clusters, each with its name, seed_brokers and replications")
	block := l.root.Field("hermes")
	l.file.hermes = block
	if !l.require(l.root, "hermes", "give the instance and its keystore") || !l.hasOnly(block, "hermes", l.words[hermesComponent].all()) {
		return
	}
	l.file.StatusInterval = l.duration(block, "status_interval", time.Minute)
	if l.require(block, "instance", "give the instance's name, such as acme") {
		var err error
		if l.file.Instance, _, err = hermes.ParseInstance(l.text(block, "instance")); err != nil {
			l.failf(block.Field("instance"), "%v", err)
		}
	}
}

func (l *loader) readClusters() {
	count := 0
	for _, block := range l.list(l.root, "clusters") {
		if !l.hasOnly(block, "a cluster", slices.Concat(clusterFields, l.words[kafkaComponent].all())) {
			continue
		}
		cluster := l.readCluster(block)
		l.file.Clusters = append(l.file.Clusters, cluster)
		for _, entry := range l.list(block, "replications") {
			if count++; count > MaxReplications {
				l.failf(entry, "there are more than %d replications: split them among several files and processes", MaxReplications)
				return
			}
			if r := l.readReplication(cluster, entry); r != nil {
				l.makeEnds(r, block, entry)
				l.file.replications = append(l.file.replications, r)
			}
		}
	}
}

func (l *loader) readCluster(block pipeline.Value) *Cluster {
	// An editor that stores accents another way must not change the groups.
	c := &Cluster{Name: norm.NFC.String(l.text(block, "name")), Line: block.Line(), Active: l.flag(block, "active", true)}
	twin := slices.IndexFunc(l.file.Clusters, func(other *Cluster) bool { return strings.EqualFold(other.Name, c.Name) })
	switch name := block.Field("name"); {
	case !l.require(block, "name", "name the cluster, as in name: prod"):
	case !clusterName.MatchString(c.Name):
		l.failf(name, "a cluster's name has from 1 to 64 characters on one line, and none of [ ] >")
	case c.Name == hermesName:
		l.failf(name, "%s stands for Hermes in the names of replications: give the cluster another name", hermesName)
	case twin >= 0:
		l.failf(name, "the cluster on line %d is called %s too: give each its own name", l.file.Clusters[twin].Line, c.Name)
	}
	l.require(block, "seed_brokers", "list the cluster's brokers, as in seed_brokers: [kafka-1:9092]")
	for _, item := range l.list(block, "seed_brokers") {
		c.seeds = append(c.seeds, kafkaconfig.SplitCommas([]string{strings.ToLower(item.Text())})...)
	}
	return c
}

// readReplication returns nil if the entry is too faulty to go on with.
func (l *loader) readReplication(cluster *Cluster, entry pipeline.Value) *Replication {
	const directions = "write " + ToServiceNow + " or " + FromServiceNow
	if !entry.IsMap() {
		l.failf(entry, "a replication is a map with direction, topic and servicenow_topic")
		return nil
	}
	r := &Replication{
		Cluster: cluster, Line: entry.Line(), Active: l.flag(entry, "active", true) && cluster.Active,
		Direction: Direction(strings.ReplaceAll(strings.ToLower(l.text(entry, "direction")), " ", "_")),
		Topic:     l.text(entry, "topic"), processors: pipeline.ListValue(l.list(entry, "processors")...),
	}
	if !l.require(entry, "direction", string(directions)) {
		return nil
	}
	if r.Direction != ToServiceNow && r.Direction != FromServiceNow {
		l.failf(entry.Field("direction"), "there is no direction %.40q: %s", r.Direction, directions)
		return nil
	}
	reader, writer := r.Direction.components()
	known := without(slices.Concat(replicationFields, l.words[reader].input, l.words[writer].output), addressFields)
	l.hasOnly(entry, "a replication "+string(r.Direction), known)
	if l.require(entry, "topic", "name the topic on the local cluster") {
		if err := kafka.CheckTopicName(r.Topic); err != nil {
			l.failf(entry.Field("topic"), "topic: %v", err)
		}
	}
	if l.require(entry, "servicenow_topic", "name the topic on Hermes, such as sn_streamconnect.alerts") {
		full, err := l.file.Instance.Topic(l.text(entry, "servicenow_topic"))
		if err != nil {
			l.failf(entry.Field("servicenow_topic"), "servicenow_topic: %v", err)
		}
		r.HermesTopic, r.ServiceNowTopic = full, l.file.Instance.ShortTopic(full)
	}
	return r
}

// lint has the components' own specs judge what the file passes on to them.
func (l *loader) lint() {
	l.problems = append(l.problems, l.file.Service.Lint()...)
	for _, r := range l.file.Replications() {
		for _, problem := range r.Config().Lint() {
			problem.Line = cmp.Or(problem.Line, r.Line)
			l.problems = append(l.problems, problem)
		}
	}
}
