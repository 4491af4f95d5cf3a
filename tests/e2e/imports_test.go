package e2e

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestHRFeedExampleHiresChangesAndDeactivates(t *testing.T) {
	r := newWriteRig(t)
	zone, err := time.LoadLocation("America/New_York")
	require.NoError(t, err)
	r.instance.DefineHRFeed()
	r.instance.Set(func(s *fake.Settings) { s.UserZone, s.Imports.IgnoredAsError = zone, true })
	r.broker.Produce(t, "in",
		kgo.KeyStringRecord("1", `{"id":1,"name":{"first":"Ann","last":"Lee"},"starts_at":"2026-02-02T09:00:00+01:00"}`),
		kgo.KeyStringRecord("2", `{"id":2,"name":{"first":"Bo","last":"Ek"},"type":"contractor"}`),
		kgo.KeyStringRecord("3", `{"id":3,"name":{"first":"Cy","last":"Oz"},"email":"cy at example.com"}`),
		kgo.KeyStringRecord("1", `{"id":1,"name":{"first":"Ann","last":"Ray"}}`),
		&kgo.Record{Key: []byte("1")},
	)
	p := r.startFile("examples", "hr-feed-to-import-set.yaml", nil)
	r.records(p, "dead", 1)
	p.WaitUntil("every row", func() bool { return r.instance.Count(fake.HRStaging) == 5 })
	require.Equal(t, 0, p.Terminate())

	users := r.instance.Visible("sys_user", "employee_numberISNOTEMPTY")
	require.Len(t, users, 1)
	assert.Subset(t, users[0].Row(), fake.Row{"name": "Ann Ray", "active": "false", "u_starts_at": "2026-02-02 08:00:00"})
	dead := r.broker.ReadAll(t, "dead")
	require.Len(t, dead, 1)
	var report struct {
		Class      string
		Transforms json.RawMessage
	}
	require.NoError(t, json.Unmarshal(dead[0].Value, &report))
	assert.Equal(t, "transform", report.Class)
	assert.JSONEq(t, `[{"transform_map":"HR to users","table":"sys_user","status":"error",
		"error_message":"Not an email address: cy at example.com"}]`, string(report.Transforms))
}

func TestCheckAndPreviewOfAnImportWriteNothing(t *testing.T) {
	r := newWriteRig(t)
	r.instance.DefineHRFeed()
	file := func(outputs string) string {
		return harness.WriteFile(t, "pipeline.yaml", "input: {stdin: {}}\noutput: "+outputs)
	}
	importer := func(table string) string {
		return `{servicenow_import_set: {` + previewLogin + `, table: ` + table + `}}`
	}

	lines := checkLines(t, 1, file(`{broker: {outputs: [`+importer("u_hr_import")+`, `+importer("incident")+`, `+importer("u_none")+
		`, {servicenow_table: {`+previewLogin+`, table: u_hr_import}}]}}`), r.env)
	for _, want := range []string{
		"ok import u_hr_import", "warning time zone u_hr_import", "failed import incident: it is not a staging table",
		"failed table u_none", "warning table u_hr_import: is an import set's staging table",
	} {
		assert.Contains(t, lines, want)
	}

	path := file(importer("u_hr_import"))
	shown, _ := runPreview(t, r.env, `{"u_employee_number":7}`+"\n"+`{"u_name":{}}`+"\n", path)
	require.Len(t, shown, 2)
	assert.Equal(t, "/api/now/import/u_hr_import", shown[0].Write.Target)
	assert.JSONEq(t, `{"u_employee_number":"7"}`, shown[0].Write.Body)
	assert.Equal(t, "invalid", shown[1].Write.Class)

	r.instance.Set(func(s *fake.Settings) { s.Imports.RoleMissing = true })
	assert.Regexp(t, "failed import u_hr_import: .*import_transformer", checkLines(t, 1, path, r.env))
	assert.False(t, slices.ContainsFunc(r.instance.Requests(), fake.Request.IsWrite))
}
