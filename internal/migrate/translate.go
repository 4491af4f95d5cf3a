// Package migrate turns a Kafka Connect connector's config into a pipeline, and Replicator's configs into a replication file.
//
// What becomes of every key is recorded, and whatever no translation claims is flagged. Notes name keys and never quote
// values, so a value reaches the output only where a translation writes it into a field.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/yamltext"
)

// Options are what the config cannot say.
type Options struct {
	Start *capture.Start // nil when the config decides
	Today time.Time
}

// migration is what every translation works with: the config that it reads, and where it puts what is not pipeline.
type migration struct {
	*connectorConfig
	Options
	kind
	// name is the connector's.
	name string
	// file tells the config from others in one report, and is empty when it is alone.
	file  string
	env   environment
	notes notes
}

// kind is a product whose configs can be read.
type kind struct {
	title string
	// hosted is set for Confluent Cloud's own connectors.
	hosted bool
	build  func(*migration) object
}

var (
	platformSource = kind{"Confluent Platform's ServiceNow source", false, platformSourcePipeline}
	cloudSource    = kind{"Confluent Cloud's legacy ServiceNow source", true, cloudSourcePipeline}
	cloudSourceV2  = kind{"Confluent Cloud's ServiceNow Source V2", true, sourceV2Pipeline}
	platformSink   = kind{"Confluent Platform's ServiceNow sink", false, confluentSinkPipeline}
	cloudSink      = kind{"Confluent Cloud's ServiceNow sink", true, confluentSinkPipeline}
	snowSource     = kind{"kafka-connect-servicenow's source", false, snowSourcePipeline}
	snowSink       = kind{"kafka-connect-servicenow's sink", false, snowSinkPipeline}
	replicator     = kind{"Confluent Replicator", false, replicatorPipeline}
)

// defaultsByTitle holds those of Confluent's defaults that differ from one of its connectors to the next.
var defaultsByTitle = map[string]map[string]string{
	cloudSource.title:   {"output.data.format": "JSON"},
	cloudSourceV2.title: {"output.data.format": "JSON_SR"},
	cloudSink.title: {
		"errors.tolerance":                  "all",
		"errors.deadletterqueue.topic.name": "dlq-${connector}",
		"reporter.result.topic.name":        "success-${connector}",
		"reporter.error.topic.name":         "error-${connector}",
	},
}

const (
	classKey     = "connector.class"
	maxNamedGaps = 10
)

var kindsByClass = map[string]kind{
	"ServiceNowSourceConnector": platformSource,
	"ServiceNowSource":          cloudSource,
	"ServiceNowSourceV2":        cloudSourceV2,
	"ServiceNowSinkConnector":   platformSink,
	"ServiceNowSink":            cloudSink,
	"ReplicatorSourceConnector": replicator,
}

// Translate takes JSON as the Connect REST API returns it, a bare JSON map, a Kubernetes resource or a .properties file.
func Translate(data []byte, opts Options) (Result, error) {
	m, err := newMigration(data, opts)
	if err != nil {
		return Result{}, err
	}
	pipeline := m.build(m)
	if err := m.incomplete(); err != nil {
		return Result{}, err
	}
	m.accountForCommonKeys()
	return report(pipeline, m.env, m), nil
}

func newMigration(data []byte, opts Options) (*migration, error) {
	in, err := readConfig(data)
	if err != nil {
		return nil, err
	}
	m := &migration{connectorConfig: in, Options: opts, name: in.text("name", "the names derived from it")}
	if m.kind, err = m.recognize(); err != nil {
		return nil, err
	}
	m.defaults = defaultsByTitle[m.title]
	return m, nil
}

// incomplete says what the config lacks, or returns nil.
func (m *migration) incomplete() error {
	if len(m.notes.missing) == 0 {
		return nil
	}
	if i := slices.IndexFunc(m.settings, func(s *setting) bool { return s.note == quotesRemedy }); i >= 0 {
		return fmt.Errorf("%s: %s", yamltext.Comment(m.settings[i].key), quotesRemedy)
	}
	missing := m.notes.missing[:min(len(m.notes.missing), maxNamedGaps)]
	return fmt.Errorf("this config of %s lacks %s", m.title, strings.Join(missing, "; "))
}

func (m *migration) recognize() (kind, error) {
	class := shortClass(m.claim(classKey, "the kind of pipeline"))
	found := func(patterns ...string) bool { return len(m.matching(patterns...)) > 0 }
	isSink := strings.Contains(class, "Sink") || found("topics", "topics.regex")
	// kafka-connect-servicenow's classes may have the same short names as Confluent's, so its keys come first.
	if found("snow.*") && !strings.HasPrefix(m.peek(classKey), "io.confluent.") {
		if found("snow.tables") || (!isSink && !found("snow.sink.*")) {
			return snowSource, nil
		}
		return snowSink, nil
	}
	guess, known := kindsByClass[class]
	fullClass := m.peek(classKey)
	switch {
	case strings.HasPrefix(fullClass, "com.ibm.ingestion.") || found("servicenow.client.*"):
		return kind{}, errors.New("it is a config of IBM's kafka-connect-servicenow, which migrate does not support; " +
			"start from config/servicenow-to-kafka.yaml, with an entry under tables for each of table.whitelist")
	case known && (fullClass == class || strings.HasPrefix(fullClass, "io.confluent.")):
		return guess, nil
	case found("tables.num", "table1.name"):
		guess = cloudSourceV2
	case found("src.kafka.bootstrap.servers"):
		guess = replicator
	case found("servicenow.*") && isSink:
		guess = platformSink
	case found("servicenow.*"):
		guess = platformSource
	case class == "":
		return kind{}, errors.New("it has no connector.class; give a connector's config as JSON, as a .properties file " +
			"or as a whole Kubernetes resource, not as Terraform")
	default:
		return kind{}, fmt.Errorf("its connector.class%s is not one of Confluent's ServiceNow connectors, "+
			"kafka-connect-servicenow or Replicator", nameIfClass(fullClass))
	}
	if class == "" {
		m.notes.check("There is no connector.class, so the config was taken by its keys for that of " + guess.title + ".")
	} else {
		m.flag(classKey, "it is not a known class; confirm that the connector behaves as "+guess.title+", which its keys suggest")
	}
	return guess, nil
}

var javaClass = regexp.MustCompile(`^[A-Za-z][\w.$]{0,200}$`)

// nameIfClass quotes nothing else, since a broken line can run on into a secret.
func nameIfClass(value string) string {
	if !javaClass.MatchString(value) {
		return ""
	}
	return ", " + value + ","
}

func shortClass(name string) string { return name[strings.LastIndex(name, ".")+1:] }

// require notes a key without which there can be no pipeline.
func (m *migration) require(key string) string {
	if m.peek(key) == "" {
		m.notes.lacks(yamltext.Comment(key))
	}
	return key
}

var unsafeInNames = regexp.MustCompile(`[^\w.-]+`)

// safeName is the connector's name as topics, files and checkpoint keys allow it. One that has to be altered gains
// a checksum, so that two connectors do not come to share a checkpoint.
func (m *migration) safeName() string {
	original := norm.NFC.String(m.name)
	name := strings.Trim(unsafeInNames.ReplaceAllString(original, "_"), "._-")
	name = cmp.Or(name[:min(len(name), 80)], "servicenow")
	if original == "" || name == original {
		return name
	}
	return fmt.Sprintf("%s-%08x", name, crc32.ChecksumIEEE([]byte(original)))
}

func startText(start capture.Start) string {
	switch {
	case start.Now:
		return "now"
	case start.At.IsZero():
		return "beginning"
	}
	return start.At.UTC().Format(time.RFC3339)
}
