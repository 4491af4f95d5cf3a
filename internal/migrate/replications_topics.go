package migrate

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/replicate"
)

// topicPair is the two ends of a replication. hermes lacks the instance's prefix.
type topicPair struct {
	local, hermes string
	// isExample marks a stand-in for the topics that a pattern selects.
	isExample bool
}

// topicPairs expands the list of topics and their new names.
func (m *migration) topicPairs(direction replicate.Direction, instance hermes.Instance) (pairs []topicPair) {
	const listKey, patternKey, target = "topic.whitelist", "topic.regex", "topic and servicenow_topic"
	onHermes := func(name string) (string, error) {
		full, err := instance.Topic(name)
		return instance.ShortTopic(full), err
	}
	onKafka := func(name string) (string, error) { return name, kafka.CheckTopicName(name) }
	readAs, writeAs := onKafka, onHermes
	if direction == replicate.FromServiceNow {
		readAs, writeAs = onHermes, onKafka
	}

	banned := m.list("topic.blacklist", "the topics that are left out")
	format := cmp.Or(m.text(renameKey, target), "${topic}")
	for _, name := range m.list(listKey, "a replication for each topic") {
		source, sourceErr := readAs(name)
		destination, destinationErr := writeAs(strings.ReplaceAll(format, "${topic}", name))
		switch {
		case slices.Contains(banned, name):
		case sourceErr != nil:
			m.flag(listKey, "a name in it is not one that the source allows for a topic, and was left out; add its replication")
		case destinationErr != nil:
			m.flag(renameKey, "it gives a name that the destination does not allow for a topic, which was left out; add its replication")
		case direction == replicate.FromServiceNow:
			pairs = append(pairs, topicPair{local: destination, hermes: source})
		default:
			pairs = append(pairs, topicPair{local: source, hermes: destination})
		}
	}

	if pattern := m.claim(patternKey, target); pattern != "" {
		m.flag(patternKey, "a replication names one topic, not a pattern; list the topics in topic.whitelist instead and migrate again, "+
			"or copy the inactive example for each. To keep the pattern, migrate this config without --replications")
		// The two connectors that read Hermes with one pattern get one name, and so one example.
		name := fmt.Sprintf("example-%08x", crc32.ChecksumIEEE([]byte(pattern+"\n"+format)))
		pairs = append(pairs, topicPair{local: name, hermes: name, isExample: true})
	}
	if pairs == nil {
		m.flag(listKey, "no topic of it is left to copy; confirm that this connector is not needed")
	}
	return pairs
}
