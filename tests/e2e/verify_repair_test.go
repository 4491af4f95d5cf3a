package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestVerifyRepairOfOneTableDoesNotExcuseAnotherThatLooksEmpty(t *testing.T) {
	r := newCommandRig(t, 10, commandPipeline{moreTables: "{name: change_request}"})
	r.export()
	r.damage()
	r.instance.Seed("change_request", fake.Seeding{Rows: 5})
	r.instance.SetAccess("change_request", func(a *fake.Access) { a.DeniedAsEmpty = true })
	output := r.verify(3, "--repair").output
	assert.Contains(t, output, "Repair sent 2 rows")
	assert.Contains(t, output, "The scan of change_request found no row")
}

func TestVerifyRepairDoesNotEmptyATopicForAQueryThatMatchesNothing(t *testing.T) {
	const deletes = "deletes: tombstone, on_filter_exit: delete, query: "
	r := newCommandRig(t, 10, commandPipeline{table: deletes + "numberSTARTSWITHINC"})
	r.export()
	r.configure(commandPipeline{table: deletes + "numberSTARTSWITHICN"})
	assert.Contains(t, r.verify(3, "--repair").output, "found no row")
	assert.Equal(t, 10, r.kafka.Count(t, verifyTopic))
	assert.Contains(t, r.verify(0, "--repair", "--ghosts", "all").output, "sent 0 rows and 10 deletes")
}

func TestVerifyRepairGivesItsWarningsBeforeItSends(t *testing.T) {
	r := newCommandRig(t, 3, commandPipeline{cache: "memory: {}"})
	assert.Regexp(t, `(?s)cannot show whether a reader is running.*does not exist.*Repair will send 3 rows`, r.verify(0, "--repair").output)
}

func TestVerifyRepairAwayFromTheCheckpointFileSaysSoAndMakesNone(t *testing.T) {
	r := newCommandRig(t, 3, commandPipeline{})
	assert.Regexp(t, `(?s)cursors.db does not exist.*Repair will send 3 rows`, r.verify(0, "--repair").output)
	assert.NoFileExists(t, r.env["STATE"]+"/cursors.db")
}
