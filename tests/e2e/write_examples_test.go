package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestAlertsExampleKeepsOneIncidentPerOccurrence(t *testing.T) {
	r := newWriteRig(t)
	alert := func(status, fingerprint, hour, description string) string {
		return fmt.Sprintf(`{"status":%q,"fingerprint":%q,"startsAt":"2026-01-31T%s:00:00Z","labels":{"alertname":"DiskFull","severity":"critical"},`+
			`"annotations":{"description":%q}}`, status, fingerprint, hour, description)
	}
	r.produce(
		alert("resolved", "never-fired", "07", ""),
		alert("firing", "disk", "08", "91%"),
		alert("firing", "disk", "08", "97%"),
		`{"alerts":[`+alert("resolved", "disk", "08", "")+`,`+alert("firing", "disk", "09", "92%")+`]}`,
		`{"status":"firing"}`,
	)
	p := r.startFile("examples", "alerts-to-incidents.yaml", nil)
	check := func() {
		incidents := map[string]fake.Row{}
		for _, row := range r.instance.Rows("incident") {
			incidents[row["correlation_id"]] = row
		}
		require.Equal(t, 2, r.instance.Count("incident"))
		first, second := incidents["disk@2026-01-31T08:00:00Z"], incidents["disk@2026-01-31T09:00:00Z"]
		assert.Equal(t, []string{"DiskFull", "1", "6"}, []string{first["short_description"], first["urgency"], first["state"]})
		assert.Equal(t, "1", second["state"])
		var notes []string
		for _, write := range r.instance.Writes("incident", first["sys_id"]) {
			notes = append(notes, write.Values["work_notes"])
		}
		assert.Equal(t, []string{"Firing: 91%", "Firing: 97%", ""}, notes)
	}
	dead := r.reports(p, "dead", 1)
	assert.Contains(t, dead[0].Error, "fingerprint")
	p.WaitUntil("the writes", func() bool { return len(r.instance.Writes("incident", "")) >= 4 })
	require.Equal(t, 0, p.Terminate())
	check()

	// A replay of the whole topic opens nothing and closes nothing.
	p = r.startFile("examples", "alerts-to-incidents.yaml", harness.Env{"KAFKA_CONSUMER_GROUP": "replay"})
	r.reports(p, "dead", 2)
	require.Equal(t, 0, p.Terminate())
	check()
}
