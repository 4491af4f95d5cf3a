package check

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/pipeline"
)

// hermesBytes is the smaller reading of Hermes' "2 MB", and the Hermes output's own limit. It holds whatever a topic there
// says of itself.
const hermesBytes = 2_000_000

const preserveNoPartitions = "set preserve_partitions to false to partition by key"

// sourceTopic is a topic that records are copied from. On Hermes it stands for the larger of its two halves.
type sourceTopic struct {
	name string
	// short is empty unless it is on Hermes.
	short      string
	partitions int
	// maxBytes is 0 when it is not known.
	maxBytes int
}

func (s *sourceTopic) include(topic inspect.Topic) {
	maxBytes := topic.MaxMessageBytes
	if s.short != "" && topic.Exists() {
		maxBytes = hermesBytes
	}
	s.partitions, s.maxBytes = max(s.partitions, topic.Partitions), max(s.maxBytes, maxBytes)
}

// fit asks whether a destination can take all that a source may hold.
type fit struct {
	source sourceTopic
	output pipeline.Component
	// name and topic are the destination's.
	name  string
	topic inspect.Topic
	// byKey says how to make the output partition by key.
	byKey string
}

var sourcePartition = regexp.MustCompile(`^` + metadataReference(`kafka_partition`) + `$`)

func (f fit) toHermes() bool { return f.output.Name == pipeline.HermesName }

func (f fit) keepsPartitions() bool {
	if f.toHermes() {
		return f.output.Flag("preserve_partitions")
	}
	return strings.EqualFold(f.output.Text("partitioner"), "manual") && sourcePartition.MatchString(f.output.Text("partition"))
}

// tooFewPartitions returns the finding, or "".
func (f fit) tooFewPartitions() string {
	needed, has, verb := f.source.partitions, f.topic.Partitions, "has"
	remedy := fmt.Sprintf("give it %d partitions, or %s", needed, f.byKey)
	if !f.topic.Exists() {
		asked, _ := strconv.Atoi(f.output.Text("create_topics", "partitions")) // The linter has seen it.
		has, verb, remedy = cmp.Or(asked, needed), "will be created with", "remove create_topics.partitions, or "+f.byKey
	}
	if f.toHermes() && needed > hermes.MaxPartitions {
		has, remedy = min(has, hermes.MaxPartitions), fmt.Sprintf("Hermes allows only %d, so %s", hermes.MaxPartitions, f.byKey)
	}
	if has >= needed || !f.keepsPartitions() {
		return ""
	}
	return fmt.Sprintf("%s %s %d partition(s) and %s has %d, so the records of the other %d cannot be written; %s",
		f.name, verb, has, f.source.name, needed, needed-has, remedy)
}

// tooSmall returns the finding, or "".
func (f fit) tooSmall() string {
	own, _ := humanize.ParseBytes(f.output.Text("max_message_bytes")) // 0 when it is unset.
	limit, what := f.topic.MaxMessageBytes, f.name
	remedy := "raise the topic's max.message.bytes"
	if f.toHermes() {
		limit, what, remedy = max(int(own), hermesBytes), "Hermes", "lower the source's max.message.bytes"
	}
	if own > 0 && (limit == 0 || int(own) < limit) {
		limit, what, remedy = int(own), "max_message_bytes", "raise it"
	}
	if limit == 0 || limit >= f.source.maxBytes {
		return ""
	}
	return fmt.Sprintf("%s allows a message of %s bytes and %s one of %s, and a larger one would hold up its partition; %s",
		what, humanize.Comma(int64(limit)), f.source.name, humanize.Comma(int64(f.source.maxBytes)), remedy)
}

// fits gives too few partitions the status shortage. A size is only a warning, since no record may ever be that large.
func (r *Report) fits(subject string, f fit, shortage Status) {
	if willBeMade := f.topic.Absent && f.output.Flag("create_topics", "enabled"); !f.topic.Exists() && !willBeMade {
		return
	}
	if text := f.tooFewPartitions(); text != "" {
		r.add(shortage, "partitions", subject, "%s", text)
	}
	if text := f.tooSmall(); text != "" {
		r.add(Warning, "size", subject, "%s", text)
	}
}
