package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func (r *writeRig) refuseByRule(refuse func(fake.Attempt) bool) {
	r.instance.SetAccess("incident", func(a *fake.Access) {
		a.BusinessRule = func(attempt fake.Attempt) string { return map[bool]string{true: "No"}[refuse(attempt)] }
	})
}

// replay runs the shipped pipeline to its end, and returns its log.
func (r *writeRig) replay(failedTopic string) string {
	p := r.startFile("config", "replay-dead-letters.yaml", harness.Env{"KAFKA_REPLAY_FAILED_TOPIC": failedTopic})
	require.Equal(r, 0, p.Wait(), p.Output())
	return p.Output()
}

func TestReplayGivesEachDeadLetterOneMoreTryAndEnds(t *testing.T) {
	r := newWriteRig(t)
	r.env["KAFKA_DEAD_LETTER_TOPIC"] = r.broker.NewTopic(t, 3)
	dead, gone := r.env["KAFKA_DEAD_LETTER_TOPIC"], r.instance.Insert("incident", fake.Row{})
	r.refuseByRule(func(fake.Attempt) bool { return true })
	r.broker.Produce(t, "in", kgo.KeyStringRecord("a", `{"description":"mended"}`), kgo.KeyStringRecord("b", `{"description":"still bad"}`),
		&kgo.Record{Key: []byte(gone)}, kgo.KeyStringRecord("c", `{"description":"unmapped secret"}`))
	p := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-servicenow.yaml"), r.env,
		"--set", `pipeline.processors=[{mapping: 'root = if @kafka_key == "c" { throw("no") }'}]`)
	r.reports(p, dead, 4)
	require.Equal(t, 0, p.Terminate())
	r.broker.Produce(t, dead, kgo.StringRecord("not a report"), kgo.StringRecord(`{"table":"incident","error":"too large"}`),
		kgo.StringRecord(`{"table":"problem","original":{"body":"{\"description\":\"elsewhere\"}","metadata":{}}}`))

	r.refuseByRule(func(attempt fake.Attempt) bool { return attempt.Row["description"] == "still bad" })
	r.instance.Set(func(s *fake.Settings) { s.Latency.PerWrite = time.Second })
	log := r.replay("again")
	rows := r.instance.Rows("incident")
	require.Len(t, rows, 1)
	assert.Equal(t, "mended", rows[0]["description"])
	assert.Equal(t, 4, strings.Count(log, "Not replaying"), log)
	assert.Contains(t, log, "failed before its mapping")
	assert.Equal(t, []int{2, 1}, []int{r.broker.Count(t, "ok"), r.broker.Count(t, "again")})

	r.instance.ResetJournal()
	r.replay("again")
	assert.Zero(t, r.instance.Stats().ByStatus[403]+r.instance.Stats().Writes, "a second run has nothing to do")
}

func TestReplayIntoItsOwnTopicIsRefusedByCheckAndStillCannotLoop(t *testing.T) {
	r := newWriteRig(t)
	r.refuseByRule(func(fake.Attempt) bool { return true })
	r.broker.Produce(t, "dead", kgo.StringRecord(`{"table":"incident","original":{"body":"{\"state\":2}","metadata":{}}}`))
	r.replay("dead")
	r.replay("dead")
	assert.Equal(t, 2, r.broker.Count(t, "dead"))

	path, looping := harness.RepoPath(t, "config", "replay-dead-letters.yaml"), maps.Clone(r.env)
	looping["KAFKA_REPLAY_FAILED_TOPIC"] = "dead"
	checkLines(t, 0, path, r.env)
	assert.Regexp(t, `failed traps .*writes to dead, which .* reads`, checkLines(t, 1, path, looping))
	byPattern := strings.Replace(writeFallback, "topics: [in]", "regexp_topics_include: ['^(in|dead)$']", 1)
	assert.Contains(t, checkLines(t, 1, harness.WriteFile(t, "fallback.yaml", byPattern), r.env), "writes to dead")
}

func TestReplayOfATopicThatDoesNotExistEndsAndSaysSo(t *testing.T) {
	r := newWriteRig(t)
	p := r.startFile("config", "replay-dead-letters.yaml", harness.Env{"KAFKA_DEAD_LETTER_TOPIC": "absent"})
	assert.NotZero(t, p.Wait())
	assert.Contains(t, p.Output(), "topic absent does not exist, so there is nothing")
}
