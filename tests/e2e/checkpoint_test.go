package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

type shownCheckpoint struct {
	Alias, Key, Phase, Position, Problem string
	LagSeconds                           int `json:"lag_seconds"`
}

func (r *commandRig) showCheckpoints(code int) []shownCheckpoint {
	r.t.Helper()
	var shown struct{ Tables []shownCheckpoint }
	require.NoError(r.t, json.Unmarshal([]byte(r.expect(code, "checkpoint", "show", r.path, "--json").Stdout), &shown))
	return shown.Tables
}

func TestCheckpointResetMovesOneTable(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{moreTables: "{name: change_request}"})
	r.instance.Seed("change_request", fake.Seeding{Rows: 3})
	assert.Contains(t, r.expect(0, "checkpoint", "show", r.path).Stdout, "not started")
	r.export()
	shown := r.showCheckpoints(0)[0]
	assert.Equal(t, "following", shown.Phase)
	position, err := time.Parse(time.DateTime, shown.Position)
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), position, harness.Patience)

	r.expect(0, "checkpoint", "reset", "--table", "incident", r.path, "--to", r.instance.Get("incident", r.ids[6])["sys_updated_on"])
	assert.Equal(t, "backfilling", r.showCheckpoints(0)[0].Phase)
	assert.Contains(t, r.expect(0, "checkpoint", "show", r.path).Stdout, "backfilling from "+r.instance.Get("incident", r.ids[6])["sys_updated_on"])
	r.export()
	assert.Equal(t, []int{14, 3}, []int{r.kafka.Count(t, verifyTopic), r.kafka.Count(t, "sn.change_request")})

	r.expect(0, "checkpoint", "reset", r.path, "--to", "beginning")
	r.expect(0, "checkpoint", "reset", r.path, "--to", "now", "--table", "change_request")
	assert.NotContains(t, r.expect(0, "checkpoint", "show", r.path, "--table", "incident").Stdout, "backfilling from")
	r.export()
	assert.Equal(t, []int{24, 3}, []int{r.kafka.Count(t, verifyTopic), r.kafka.Count(t, "sn.change_request")})

	assert.Contains(t, r.expect(2, "checkpoint", "reset", r.path).Stderr, "--to beginning")
	assert.Contains(t, r.expect(1, "checkpoint", "reset", r.path, "--to", "2999-01-01").Stderr, "ahead of the instance's clock")
}

func TestCheckpointResetToTheBeginningKeepsUnreadDeletes(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{table: "deletes: tombstone"})
	r.export()
	r.instance.Delete("incident", r.ids[0])
	r.instance.Set(func(s *fake.Settings) { s.ClockOffset = time.Hour })
	r.expect(0, "checkpoint", "reset", r.path, "--to", "beginning")
	r.export()
	assert.NotContains(t, harness.LatestByKey(r.kafka.ReadAll(t, verifyTopic)), r.ids[0])
}

func TestCheckpointResetAcceptsAChangedFilter(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{})
	r.export()
	r.configure(commandPipeline{table: "query: numberISNOTEMPTY"})
	before := r.showCheckpoints(0)[0]
	assert.Contains(t, before.Problem, "--accept-filter")
	r.expect(0, "checkpoint", "reset", "--accept-filter", r.path)
	assert.Equal(t, before.Position, r.showCheckpoints(0)[0].Position)
	r.export()
	assert.Equal(t, 10, r.kafka.Count(t, verifyTopic))
}

func TestCheckpointResetMendsATornCheckpoint(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{cache: "file: {directory: '${STATE}'}"})
	r.export()
	require.NoError(t, os.Truncate(filepath.Join(r.env["STATE"], r.showCheckpoints(0)[0].Key), 40))
	assert.Equal(t, "damaged", r.showCheckpoints(1)[0].Phase)
	assert.Contains(t, r.expect(1, "checkpoint", "reset", r.path, "--accept-filter").Stderr, "--to")
	assert.Contains(t, r.expect(0, "checkpoint", "reset", r.path, "--to", "beginning").Stdout, "was damaged")
	r.export()
	assert.Equal(t, 20, r.kafka.Count(t, verifyTopic))
}

func TestCheckpointResetRefusesBesideAReader(t *testing.T) {
	t.Parallel()
	for name, cache := range map[string]string{"bolt": "", "shared": `redpanda: {seed_brokers: ['${BROKERS}'], topic: cursors}`} {
		t.Run(name, func(t *testing.T) {
			r := newCommandRig(t, 10, commandPipeline{cache: cache})
			reader := r.follow()
			assert.Contains(t, r.expect(1, "checkpoint", "reset", r.path, "--to", "beginning").Stderr, "a reader is running")
			assert.Zero(t, reader.Terminate())
		})
	}
}
