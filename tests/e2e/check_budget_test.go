package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestCheckEstimatesTheRequestsAndSaysWhatToSet(t *testing.T) {
	r := newCommandRig(t, 5, commandPipeline{})
	shipped := harness.RepoPath(t, "config", "servicenow-to-kafka.yaml")
	checkUnder := func(budget string, limit int) string {
		r.instance.Set(func(s *fake.Settings) { s.RateLimit = limit })
		return checkLines(t, 0, shipped, harness.Env{
			"SERVICENOW_URL": r.env["URL"], "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
			"KAFKA_BROKERS": r.env["BROKERS"], "CHECKPOINT_PATH": r.env["STATE"] + "/state.db", "SERVICENOW_REQUESTS_PER_HOUR": budget,
		})
	}
	assert.Regexp(t, `ok requests .*about 748 an hour while no table changes`, checkUnder("0", 0))
	assert.Regexp(t, `warning requests .*allows this user 500.*set requests_per_hour: 450`, checkUnder("0", 500))
	assert.Regexp(t, `warning requests .*lower it to 450`, checkUnder("600", 500))
	assert.Regexp(t, `ok budget .*normal tables about every 10s`, checkUnder("450", 500))
	assert.Regexp(t, `warning budget .*too small.*Raise it to 6 or more`, checkUnder("2", 500))
}
