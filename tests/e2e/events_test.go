package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func denyReadingEvents(in *fake.Instance) {
	for _, table := range []string{"em_event", "em_alert", "sys_db_object", "sys_dictionary"} {
		in.SetAccess(table, func(a *fake.Access) { a.Denied = true })
	}
}

func TestAlertmanagerExampleOpensAndClosesAlerts(t *testing.T) {
	r := newWriteRig(t)
	denyReadingEvents(r.instance)
	alert := func(status, fingerprint, severity string) string {
		return fmt.Sprintf(`{"status":%q,"fingerprint":%q,"startsAt":"2026-01-31T08:00:00.5+01:00","endsAt":"2026-01-31T09:00:00Z",`+
			`"labels":{"alertname":"DiskFull","instance":"db1:9100","severity":%q}}`, status, fingerprint, severity)
	}
	r.produce(
		alert("firing", "disk", "critical"),
		`{"alerts":[`+alert("resolved", "disk", "critical")+`,`+alert("firing", "cpu", "page")+`]}`,
		`{"status":"firing"}`,
	)
	p := r.startFile("examples", "alertmanager-to-events.yaml", nil)
	assert.Contains(t, r.reports(p, "dead", 1)[0].Error, "fingerprint")
	p.WaitUntil("the events", func() bool { return r.instance.Count("em_event") == 3 })
	require.Equal(t, 0, p.Terminate())

	states := map[string]string{}
	for _, row := range r.instance.Rows("em_alert") {
		states[row["message_key"]] = row["state"] + " " + row["severity"]
	}
	assert.Equal(t, map[string]string{"disk": "Closed 1", "cpu": "Open 4"}, states)
	firing := r.instance.Visible("em_event", "severity=1")[0].Row()
	assert.Subset(t, firing, fake.Row{"node": "db1", "description": "DiskFull", "time_of_event": "2026-01-31 07:00:00"})
	assert.JSONEq(t, `{"alertname":"DiskFull","instance":"db1:9100","severity":"critical"}`, firing["additional_info"])
}

func TestCheckAndPreviewOfEventsNeedNoRightToRead(t *testing.T) {
	r := newWriteRig(t)
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		assert.NotContains(t, req.Path, "/table/", "a gateway may pass no table")
		return fake.Fault{}
	})
	path := harness.WriteFile(t, "pipeline.yaml", "input: {stdin: {}}\noutput: {servicenow_event: {"+previewLogin+"}}")
	assert.Contains(t, checkLines(t, 0, path, r.env), "ok events")

	shown, _ := runPreview(t, r.env, `{"node":"a","severity":"minor"}`+"\n", path)
	require.Len(t, shown, 1)
	assert.JSONEq(t, `{"records":[{"node":"a","severity":"3"}]}`, shown[0].Write.Body)

	r.instance.Set(func(s *fake.Settings) { s.Events.RoleMissing = fake.RoleAs400 })
	assert.Regexp(t, "failed events .*evt_mgmt_integration", checkLines(t, 1, path, r.env))
	assert.Zero(t, r.instance.Count("em_event"))
}
