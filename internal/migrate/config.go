package migrate

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

// fate is what became of a key. A later one in this list overrides an earlier one.
type fate int

const (
	unclaimed fate = iota
	dropped
	mapped
	flagged
)

type setting struct {
	key, value string
	fate       fate
	// note is where the value went, or why it did not.
	note string
	// strayLabel stands in for an unknown key that may be part of a secret.
	strayLabel string
	// isQuoted is set for a property in quotes, which Java takes as part of the value.
	isQuoted bool
}

// connectorConfig holds a connector's keys, and the fate of each that has been read.
type connectorConfig struct {
	settings []*setting
	byKey    map[string]*setting
	// defaults stand for keys that are left out.
	defaults map[string]string
}

// add trims the value, as Kafka Connect does.
func (c *connectorConfig) add(key, value string) *setting {
	s := c.byKey[key]
	if s == nil {
		s = &setting{key: key}
		c.byKey[key], c.settings = s, append(c.settings, s)
	}
	s.value = strings.TrimSpace(value)
	return s
}

func (c *connectorConfig) has(key string) bool { return c.byKey[key] != nil }

// peek returns a value without claiming its key.
func (c *connectorConfig) peek(key string) string {
	if s := c.byKey[key]; s != nil {
		return s.value
	}
	return c.defaults[key]
}

// matching returns the keys that fit a pattern, in which a last * stands for any ending.
func (c *connectorConfig) matching(patterns ...string) (keys []string) {
	for _, s := range c.settings {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return s.key == pattern || (open && strings.HasPrefix(s.key, prefix))
		}) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

func (c *connectorConfig) setFate(key string, f fate, note string) {
	if s := c.byKey[key]; s != nil && f > s.fate {
		s.fate, s.note = f, note
	}
}

func (c *connectorConfig) flag(key, remedy string) {
	if c.has(key) && c.byKey[key].isQuoted {
		remedy = quotesRemedy
	}
	c.setFate(key, flagged, remedy)
}

const quotesRemedy = "in a .properties file quotes are part of the value; remove them and migrate again"

func (c *connectorConfig) drop(reason string, patterns ...string) {
	for _, key := range c.matching(patterns...) {
		c.setFate(key, dropped, reason)
	}
}

// flagUnclaimed flags the matching keys that have a value and no fate yet.
func (c *connectorConfig) flagUnclaimed(remedy string, patterns ...string) {
	for _, key := range c.matching(patterns...) {
		if c.peek(key) == "" {
			c.setFate(key, dropped, "it is empty")
		} else if c.byKey[key].fate == unclaimed {
			c.flag(key, remedy)
		}
	}
}

// pick returns the first of a key's spellings that has a value, and drops the others.
func (c *connectorConfig) pick(spellings ...string) string {
	chosen := spellings[max(0, slices.IndexFunc(spellings, func(key string) bool { return c.peek(key) != "" }))]
	for _, key := range spellings {
		if c.peek(key) == "" {
			c.setFate(key, dropped, "it is empty")
		} else if key != chosen {
			c.setFate(key, dropped, chosen+" takes precedence")
		}
	}
	return chosen
}

// providerReference is how a Connect config names a value that the worker fetches, as in ${file:/path:key}.
var providerReference = regexp.MustCompile(`\$\{[\w.-]+:[^}]*\}`)

// claim records that a key goes to target, and returns its value.
func (c *connectorConfig) claim(key, target string) string {
	if c.peek(key) == "" {
		c.setFate(key, dropped, "it is empty")
	} else {
		c.setFate(key, mapped, target)
	}
	return c.peek(key)
}

// text is claim for a value that is copied into the pipeline.
func (c *connectorConfig) text(key, target string) string {
	if providerReference.MatchString(c.peek(key)) {
		c.flag(key, "it refers to a config provider, and was copied as text; write the real value in "+target)
	}
	if c.has(key) && c.byKey[key].isQuoted {
		c.flag(key, quotesRemedy)
	}
	return c.claim(key, target)
}

// checked is text for a value that has to pass a check. One that does not is still returned, so that the pipeline
// refuses to start rather than run without it.
func (c *connectorConfig) checked(key, target string, check func(string) error, remedy string) string {
	value := c.text(key, target)
	if value != "" && check(value) != nil {
		c.flag(key, remedy)
	}
	return value
}

func (c *connectorConfig) list(key, target string) []string {
	return kafkaconfig.SplitCommas([]string{c.text(key, target)})
}

// pairs reads a list of a:b.
func (c *connectorConfig) pairs(key, target string) (pairs [][2]string) {
	for _, item := range c.list(key, target) {
		a, b, _ := strings.Cut(item, ":")
		if a, b = strings.TrimSpace(a), strings.TrimSpace(b); a == "" || b == "" {
			c.flag(key, "an item is not two names with a colon between, and was left out of "+target)
			continue
		}
		pairs = append(pairs, [2]string{a, b})
	}
	return pairs
}

func (c *connectorConfig) number(key, target string, fallback, least int) int {
	value := c.claim(key, target)
	if value == "" {
		return fallback
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < int64(least) {
		c.flag(key, fmt.Sprintf("it is not a whole number of at least %d; set %s", least, target))
		return fallback
	}
	// Java's largest int is a common way to say "no limit", and this leaves room to add one.
	return int(min(n, math.MaxInt32-1))
}

func (c *connectorConfig) millis(key, target string, fallback int) time.Duration {
	return time.Duration(max(1, c.number(key, target, fallback, 0))) * time.Millisecond
}

// choice returns the one of fallback and others that the value names, in any letter case.
func (c *connectorConfig) choice(key, target, fallback string, others ...string) string {
	value := c.claim(key, target)
	allowed := append([]string{fallback}, others...)
	if i := slices.IndexFunc(allowed, func(name string) bool { return strings.EqualFold(name, value) }); i >= 0 {
		return allowed[i]
	}
	if value != "" {
		named := slices.DeleteFunc(allowed, func(name string) bool { return name == "" })
		c.flag(key, fmt.Sprintf("only %s can be carried over; set %s", strings.Join(named, ", "), target))
	}
	return fallback
}

func (c *connectorConfig) boolean(key, target string, fallback bool) bool {
	return c.choice(key, target, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// expect drops a key that is empty or has one of the harmless values, and flags it otherwise.
func (c *connectorConfig) expect(key, reason, remedy string, harmless ...string) {
	value := c.peek(key)
	if value == "" || slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, value) }) {
		c.setFate(key, dropped, reason)
	} else {
		c.flag(key, remedy)
	}
}
