package e2e

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

// newCappedRig has pages of 1000 rows asked for, and 100 given.
func newCappedRig(t *testing.T) *commandRig {
	r := newCommandRig(t, 3000, commandPipeline{table: "page_size: 1000, fields: [number]"})
	r.instance.Set(func(s *fake.Settings) { s.MaxLimit = 100 })
	slices.Sort(r.ids)
	return r
}

func TestVerifySeesEveryRowUnderACappedLimit(t *testing.T) {
	r := newCappedRig(t)
	r.instance.Hide("incident", r.ids[1000:1300]...)
	r.export()
	assert.Equal(t, 2700, r.kafka.Count(t, verifyTopic))
	assert.Equal(t, 2700, r.verify(0).Tables[0].Counts["equal"])

	// It lies just behind the hidden rows, where a reader that trusts its limit steps over it.
	r.instance.Unhide("incident", r.ids[1299])
	assert.Equal(t, r.ids[1299:1300], r.verify(1).Tables[0].Missing)
}

func TestCheckNamesACappedLimitAndDoesNotTakeItForHiddenRows(t *testing.T) {
	r := newCappedRig(t)
	r.kafka.CreateTopic(t, verifyTopic, 1)
	lines := checkLines(t, 0, r.path, r.env)
	assert.Regexp(t, `sysparm_limit.*\b100\b|\b100\b.*sysparm_limit`, lines)
	assert.NotRegexp(t, `(warning|failed) hidden`, lines)

	r.instance.Set(func(s *fake.Settings) { s.MaxLimit = 0 })
	r.instance.Hide("incident", r.ids[100:1000]...)
	lines = checkLines(t, 0, r.path, r.env)
	assert.NotContains(t, lines, "sysparm_limit")
	assert.Contains(t, lines, "warning hidden")
}

func TestCheckTimesAnEmptyPoll(t *testing.T) {
	r := newCommandRig(t, 30, commandPipeline{})
	r.kafka.CreateTopic(t, verifyTopic, 1)
	// An empty poll asks for a time that is yet to come. One slow answer is no reason for an index.
	since := regexp.MustCompile(`sys_updated_on>=?([-\d]+ [:\d]+)`)
	isEmptyPoll := func(req fake.Request) bool {
		match := since.FindStringSubmatch(req.Query)
		return match != nil && match[1] > time.Now().UTC().Format(time.DateTime)
	}
	r.instance.SetFaults(fake.When(isEmptyPoll, fake.Next(1, fake.Fault{Delay: 600 * time.Millisecond})))
	assert.Regexp(t, `(?m)^ok poll incident: .*\d ?m?s\b`, checkLines(t, 0, r.path, r.env))

	// That is more than the pipeline's poll_interval.
	r.instance.Set(func(s *fake.Settings) {
		s.Latency = fake.Latency{Unindexed: "sys_updated_on", PerScan: 1200 * time.Millisecond}
	})
	assert.Regexp(t, `warning poll incident: .*index`, checkLines(t, 0, r.path, r.env))
}
