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

// ledger holds a config, and the fate of each key that has been read from it.
type ledger struct {
	settings []*setting
	byKey    map[string]*setting
}

func newLedger() *ledger { return &ledger{byKey: map[string]*setting{}} }

// add trims the value, as Kafka Connect does.
func (l *ledger) add(key, value string) *setting {
	s := l.byKey[key]
	if s == nil {
		s = &setting{key: key}
		l.byKey[key], l.settings = s, append(l.settings, s)
	}
	s.value = strings.TrimSpace(value)
	return s
}

func (l *ledger) has(key string) bool { return l.byKey[key] != nil }

// peek returns a value without claiming its key.
func (l *ledger) peek(key string) string {
	if s := l.byKey[key]; s != nil {
		return s.value
	}
	return ""
}

// matching returns the keys that fit a pattern, in which a last * stands for any ending.
func (l *ledger) matching(patterns ...string) (keys []string) {
	for _, s := range l.settings {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return s.key == pattern || (open && strings.HasPrefix(s.key, prefix))
		}) {
			keys = append(keys, s.key)
		}
	}
	return keys
}

func (l *ledger) settle(key string, f fate, note string) {
	if s := l.byKey[key]; s != nil && f > s.fate {
		s.fate, s.note = f, note
	}
}

func (l *ledger) flag(key, remedy string) {
	if l.has(key) && l.byKey[key].isQuoted {
		remedy = quotesRemedy
	}
	l.settle(key, flagged, remedy)
}

const quotesRemedy = "in a .properties file quotes are part of the value; remove them and migrate again"

func (l *ledger) drop(reason string, patterns ...string) {
	for _, key := range l.matching(patterns...) {
		l.settle(key, dropped, reason)
	}
}

// flagUnclaimed flags the matching keys that have a value and no fate yet.
func (l *ledger) flagUnclaimed(remedy string, patterns ...string) {
	for _, key := range l.matching(patterns...) {
		if l.peek(key) == "" {
			l.settle(key, dropped, "it is empty")
		} else if l.byKey[key].fate == unclaimed {
			l.flag(key, remedy)
		}
	}
}

// pick returns the first of a key's spellings that has a value, and drops the others.
func (l *ledger) pick(spellings ...string) string {
	chosen := spellings[max(0, slices.IndexFunc(spellings, func(key string) bool { return l.peek(key) != "" }))]
	for _, key := range spellings {
		if l.peek(key) == "" {
			l.settle(key, dropped, "it is empty")
		} else if key != chosen {
			l.settle(key, dropped, chosen+" takes precedence")
		}
	}
	return chosen
}

// providerReference is how a Connect config names a value that the worker fetches, as in ${file:/path:key}.
var providerReference = regexp.MustCompile(`\$\{[\w.-]+:[^}]*\}`)

// claim records that a key goes to target, and returns its value.
func (l *ledger) claim(key, target string) string {
	if l.peek(key) == "" {
		l.settle(key, dropped, "it is empty")
	} else {
		l.settle(key, mapped, target)
	}
	return l.peek(key)
}

// text is claim for a value that is copied into the pipeline.
func (l *ledger) text(key, target string) string {
	if providerReference.MatchString(l.peek(key)) {
		l.flag(key, "it refers to a config provider, and was copied as text; write the real value in "+target)
	}
	if l.has(key) && l.byKey[key].isQuoted {
		l.flag(key, quotesRemedy)
	}
	return l.claim(key, target)
}

// checked is text for a value that has to pass a check. One that does not is still returned, so that the pipeline
// refuses to start rather than run without it.
func (l *ledger) checked(key, target string, check func(string) error, remedy string) string {
	value := l.text(key, target)
	if value != "" && check(value) != nil {
		l.flag(key, remedy)
	}
	return value
}

func (l *ledger) list(key, target string) []string {
	return kafkaconfig.SplitCommas([]string{l.text(key, target)})
}

// pairs reads a list of a:b.
func (l *ledger) pairs(key, target string) (pairs [][2]string) {
	for _, item := range l.list(key, target) {
		a, b, _ := strings.Cut(item, ":")
		if a, b = strings.TrimSpace(a), strings.TrimSpace(b); a == "" || b == "" {
			l.flag(key, "an item is not two names with a colon between, and was left out of "+target)
			continue
		}
		pairs = append(pairs, [2]string{a, b})
	}
	return pairs
}

func (l *ledger) number(key, target string, fallback, least int) int {
	value := l.claim(key, target)
	if value == "" {
		return fallback
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil || n < int64(least) {
		l.flag(key, fmt.Sprintf("it is not a whole number of at least %d; set %s", least, target))
		return fallback
	}
	// Java's largest int is a common way to say "no limit", and this leaves room to add one.
	return int(min(n, math.MaxInt32-1))
}

func (l *ledger) millis(key, target string, fallback int) time.Duration {
	return time.Duration(max(1, l.number(key, target, fallback, 0))) * time.Millisecond
}

// choice returns the one of fallback and others that the value names, in any letter case.
func (l *ledger) choice(key, target, fallback string, others ...string) string {
	value := l.claim(key, target)
	allowed := append([]string{fallback}, others...)
	if i := slices.IndexFunc(allowed, func(name string) bool { return strings.EqualFold(name, value) }); i >= 0 {
		return allowed[i]
	}
	if value != "" {
		named := slices.DeleteFunc(allowed, func(name string) bool { return name == "" })
		l.flag(key, fmt.Sprintf("only %s can be carried over; set %s", strings.Join(named, ", "), target))
	}
	return fallback
}

func (l *ledger) boolean(key, target string, fallback bool) bool {
	return l.choice(key, target, strconv.FormatBool(fallback), strconv.FormatBool(!fallback)) == "true"
}

// expect drops a key that is empty or has one of the harmless values, and flags it otherwise.
func (l *ledger) expect(key, reason, remedy string, harmless ...string) {
	value := l.peek(key)
	if value == "" || slices.ContainsFunc(harmless, func(h string) bool { return strings.EqualFold(h, value) }) {
		l.settle(key, dropped, reason)
	} else {
		l.flag(key, remedy)
	}
}
