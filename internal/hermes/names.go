// Package hermes holds the rules of Hermes, the Kafka service beside a ServiceNow instance: its ports, names and
// limits, its two clusters, and how the copying of each topic stands.
package hermes

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/kafka"
)

const (
	maxTopicLength = 200
	// MaxPartitions is the most that a topic may have.
	MaxPartitions = 32
	// MaxMessageBytes is the larger reading of Hermes' "2 MB"; the default limit is the smaller one.
	MaxMessageBytes = 2 << 20
	// Retention is how long Hermes keeps a record.
	Retention = 36 * time.Hour
	// Identity stands for both clusters in loop guard headers. Topic names already hold the instance.
	Identity = "hermes"
)

// Instance is the name of a ServiceNow instance, such as "acme".
type Instance string

var instanceName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

// ParseInstance takes an instance's name, host name or URL, and returns its name and its host.
func ParseInstance(text string) (instance Instance, host string, err error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	if parsed, err := url.Parse(text); err == nil {
		host = parsed.Hostname()
	}
	name, _, qualified := strings.Cut(host, ".")
	if !instanceName.MatchString(name) || net.ParseIP(host) != nil {
		// The text is left out: a pasted URL may hold a password.
		return "", "", errors.New(`instance must be the instance's name, such as "acme", or its URL; put any other address in host`)
	}
	if !qualified {
		host += ".service-now.com"
	}
	return Instance(name), host, nil
}

// Prefix begins every topic and group of the instance.
func (i Instance) Prefix() string { return "snc." + string(i) + "." }

// Topic returns the full name for a short or a full one.
func (i Instance) Topic(name string) (string, error) {
	full, err := i.qualify("topic", name)
	if err != nil {
		return "", err
	}
	if len(full) > maxTopicLength {
		return "", fmt.Errorf("topic name %.60q... has %d characters and Hermes allows %d: choose a shorter one", full, len(full), maxTopicLength)
	}
	return full, kafka.CheckTopicName(full)
}

// Group returns the full id for a label or a full id.
func (i Instance) Group(name string) (string, error) { return i.qualify("consumer group", name) }

// ShortTopic returns what follows the prefix.
func (i Instance) ShortTopic(full string) string { return strings.TrimPrefix(full, i.Prefix()) }

func (i Instance) qualify(kind, name string) (string, error) {
	short, prefixed := strings.CutPrefix(name, i.Prefix())
	switch {
	case short == "":
		return "", fmt.Errorf("the %s name is empty", kind)
	case !prefixed && strings.HasPrefix(strings.ToLower(name), "snc."):
		return "", fmt.Errorf("%s %.200q is not this instance's: start it with %q, in lower case, or leave that prefix out", kind, name, i.Prefix())
	}
	return i.Prefix() + short, nil
}

// Matcher selects topics whose short or full name one of include matches, and none of exclude. Hermes lists its failover
// copies with a cluster's name in front of the prefix, so requiring the prefix keeps any pattern off them.
func (i Instance) Matcher(include, exclude []*regexp.Regexp) func(string) bool {
	return func(full string) bool {
		short, own := strings.CutPrefix(full, i.Prefix())
		matches := func(patterns []*regexp.Regexp) bool {
			return kafka.MatchesAny(patterns, short) || kafka.MatchesAny(patterns, full)
		}
		return own && !strings.HasPrefix(short, "__") && matches(include) && !matches(exclude)
	}
}
