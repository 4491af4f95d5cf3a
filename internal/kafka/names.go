package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// CheckTopicName applies Kafka's own rules for a name.
func CheckTopicName(name string) error {
	if name == "" || name == "." || name == ".." {
		return errors.New("the topic name is empty")
	}
	if len(name) > 249 {
		return fmt.Errorf("topic name %.40q... is longer than Kafka's 249 characters", name)
	}
	for _, c := range name {
		letter := c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
		if !letter && (c < '0' || c > '9') && c != '.' && c != '_' && c != '-' {
			return fmt.Errorf("topic name %q holds %q: Kafka allows only ASCII letters, digits, dots, underscores and hyphens", name, c)
		}
	}
	return nil
}

// MatchesAny reports whether one of the patterns matches a topic's name.
func MatchesAny(patterns []*regexp.Regexp, name string) bool {
	return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
}
