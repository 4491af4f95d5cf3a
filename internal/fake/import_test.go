package fake_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestAnImportGivesAVerdictForEachMap(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{UserZone: time.FixedZone("east", 7200)}})
	c.DefineHRFeed()
	c.AddTransformMap(fake.TransformMap{Name: "Log", Staging: fake.HRStaging, Target: "thing", Fields: map[string]string{"u_name": "a"}})
	for _, step := range [][2]string{
		{`{"u_employee_number":"e1","u_name":"Ann","u_starts_at":"2024-05-01 12:00:00"}`, "inserted inserted"},
		{`{"u_employee_number":"e1","u_name":"Ann"}`, "ignored inserted"},
		{`{"u_employee_number":"E1","u_name":"Anne"}`, "updated inserted"},
		{`{"u_name":"Nobody"}`, "skipped inserted"},
		{`{"u_employee_number":"e2","u_worker_type":"contractor"}`, "ignored inserted"},
		{`{"u_employee_number":"e2","u_email":"none"}`, "error inserted"},
	} {
		answer := c.do(http.MethodPost, "/api/now/import/"+fake.HRStaging, step[0])
		assert.Equal(t, http.StatusCreated, answer.status)
		assert.Equal(t, step[1], answer.column("status"), step[0])
	}
	users := c.Visible("sys_user", "employee_numberISNOTEMPTY")
	require.Len(t, users, 1)
	assert.Equal(t, "2024-05-01 10:00:00", users[0].Get("u_starts_at"))
	assert.Equal(t, 6, c.Count("thing"))

	failed := c.list(fake.HRStaging, "sys_import_state=error").column("sys_id")
	assert.Equal(t, "error inserted", c.do(http.MethodGet, "/api/now/import/"+fake.HRStaging+"/"+failed, "").column("status"))
	assert.Equal(t, http.StatusBadRequest, c.do(http.MethodPost, "/api/now/import/incident", "{}").status)
}

func TestTheTableAPIHidesAFailedTransformUnderA201(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.DefineHRFeed()
	answer := c.do(http.MethodPost, "/api/now/table/"+fake.HRStaging, `{"u_employee_number":"e1","u_email":"none"}`)
	assert.Equal(t, http.StatusCreated, answer.status)
	assert.Equal(t, "error", answer.record()["sys_import_state"])
}
