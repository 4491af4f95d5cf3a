package fake_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

const incidents = "/api/now/table/incident"

func TestARecordIsCreatedChangedAndDeleted(t *testing.T) {
	c := newClient(t, fake.Options{})
	created := c.do("POST", incidents, `[{"sys_id":"mine","short_description":"first","urgency":1},{"sys_id":"second"}]`)
	require.Equal(t, 201, created.status, created.body)
	assert.Equal(t, fake.URL+incidents+"/mine", created.header.Get("Location"))
	assert.Subset(t, created.record(), fake.Row{"number": "INC0010001", "urgency": "1", "state": "1", "sys_created_by": fake.Username})
	assert.Equal(t, 1, c.Count("incident"))

	assert.Equal(t, 200, c.do("PUT", incidents+"/MINE", `{"state":"2","sys_id":"other"}`).status)
	assert.Subset(t, c.do("GET", incidents+"/mine", "").record(), fake.Row{"short_description": "first", "state": "2", "sys_mod_count": "1"})

	assert.Equal(t, 204, c.do("DELETE", "/api/now/table/task/mine", "").status)
	assert.Equal(t, "incident", c.list("sys_audit_delete", "documentkey=mine").column("tablename"))
	for _, method := range []string{"GET", "PUT", "PATCH", "DELETE"} {
		assert.Equal(t, 404, c.do(method, incidents+"/mine", "{}").status, method)
	}
	var operations []string
	for _, w := range c.Writes("", "mine") {
		operations = append(operations, w.Operation)
	}
	assert.Equal(t, []string{"insert", "update", "delete"}, operations)
}

func TestCollisions(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.SetAccess("incident", func(a *fake.Access) { a.Unique = []string{"correlation_id"} })
	c.Insert("change_request", fake.Row{"sys_id": "taken"})
	c.Insert("incident", fake.Row{"correlation_id": "alert"})
	for _, body := range []string{`{"sys_id":"TAKEN"}`, `{"correlation_id":"ALERT"}`} {
		r := c.do("POST", incidents, body)
		assert.Equal(t, 403, r.status)
		assert.Contains(t, r.body, "Error during insert of incident (INC")
	}
	c.Set(func(s *fake.Settings) { s.CollisionAs409 = true })
	assert.Equal(t, 409, c.do("POST", incidents, `{"sys_id":"taken"}`).status)
	c.Set(func(s *fake.Settings) { s.IgnoreClientIDs = true })
	assert.Len(t, c.do("POST", incidents, `{"sys_id":"taken"}`).record()["sys_id"], 32)
}

func TestRefusalsAreAll403AndStoreNothing(t *testing.T) {
	for detail, access := range map[string]fake.Access{
		"User is unauthorized to access table: incident":          {Denied: true},
		"ACL Exception Insert Failed due to security constraints": {WriteDenied: true},
		"ACL Exception": {WriteACL: func(a fake.Attempt) bool { return a.Row["cause"] != "x" }},
		"was aborted by Business Rule 'No insert^":                           {BusinessRule: func(a fake.Attempt) string { return "No " + a.Operation }},
		"Data Policy Exception:  The following fields are mandatory: Caller": {MandatoryFields: []string{"cause", "caller_id"}},
	} {
		c := newClient(t, fake.Options{})
		c.SetAccess("incident", func(a *fake.Access) { *a = access })
		r := c.do("POST", incidents, `{"cause":"x"}`)
		assert.Equal(t, 403, r.status)
		assert.Contains(t, r.body, detail)
		assert.Zero(t, c.Count("incident"))
	}
}

func TestValuesAreDroppedOrConvertedSilently(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.AddColumn("incident", fake.Column{Name: "u_cost", Type: "decimal"})
	c.AddColumn("task", fake.Column{Name: "u_big", Type: "longint"})
	c.SetAccess("incident", func(a *fake.Access) { a.ProtectedFields = []string{"cause"} })
	id := c.Insert("incident", fake.Row{"description": "old", "company": "old", "location": "old"}, fake.At(noon))
	r := c.do("PATCH", incidents+"/"+id, `{"typo":1,"cause":"x","state":"99","category":"","description":"","company":"NULL","location":null,
		"sys_updated_on":"2001-01-01 00:00:00","u_cost":1.005,"u_big":9007199254740993,"knowledge":true,"due_date":"soon",
		"short_description":"`+strings.Repeat("é", 200)+`"}`)
	assert.Subset(t, r.record(), fake.Row{
		"cause": "", "state": "1", "category": "inquiry", "description": "", "company": "", "location": "", "u_cost": "1.01",
		"u_big": "9007199254740993", "knowledge": "true", "due_date": "", "short_description": strings.Repeat("é", 160),
	})
	assert.Greater(t, r.record()["sys_updated_on"], fake.Stamp(noon))
	assert.NotContains(t, r.record(), "typo")
}

func TestNullFollowsItsSwitch(t *testing.T) {
	for handling, want := range map[fake.NullHandling]string{fake.NullClears: "", fake.NullIgnored: "old", fake.NullAsText: "null"} {
		c := newClient(t, fake.Options{Settings: fake.Settings{NullValues: handling}})
		id := c.Insert("thing", fake.Row{"a": "old"})
		assert.Equal(t, want, c.do("PATCH", "/api/now/table/thing/"+id, `{"a":null}`).record()["a"])
	}
}

func TestARepeatedPatchChangesNothingUnlessItCarriesANote(t *testing.T) {
	c := newClient(t, fake.Options{})
	id := c.Insert("incident", fake.Row{"state": "2"}, fake.At(noon))
	assert.Equal(t, fake.Stamp(noon), c.do("PATCH", incidents+"/"+id, `{"state":2}`).record()["sys_updated_on"])
	for range 2 {
		assert.Empty(t, c.do("PATCH", incidents+"/"+id, `{"work_notes":"again"}`).record()["work_notes"])
	}
	assert.Equal(t, "again again", c.list("sys_journal_field", "element=work_notes^element_id="+id).column("value"))
	assert.Equal(t, 2, strings.Count(c.list("incident", "", "display_value=true").column("work_notes"), "again"))
	assert.Equal(t, "2", c.Get("incident", id)["sys_mod_count"])
}

func TestInputDisplayValuesAreResolved(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{UserZone: time.FixedZone("east", 3600)}})
	group := c.Insert("sys_user_group", fake.Row{"name": "Storage"})
	id := c.do("POST", incidents+"?sysparm_input_display_value=true",
		`{"state":"On Hold","assignment_group":"Storage","caller_id":"Nobody","due_date":"2024-05-01 13:00:00"}`).record()["sys_id"]
	assert.Subset(t, c.Get("incident", id), fake.Row{"state": "3", "assignment_group": group, "caller_id": "", "due_date": fake.Stamp(noon)})
}

func TestAWriterWithoutReadAccessLearnsLittle(t *testing.T) {
	for how, want := range map[fake.WriteOnlyAnswer]int{fake.AnswerEmptyBody: 201, fake.AnswerEmptyResult: 201, fake.AnswerNotFound: 404} {
		c := newClient(t, fake.Options{})
		c.SetAccess("incident", func(a *fake.Access) { a.WriteOnly = how })
		r := c.do("POST", incidents, `{"sys_id":"mine"}`)
		assert.Equal(t, want, r.status)
		assert.NotContains(t, r.body, "mine")
		assert.Equal(t, 404, c.do("GET", incidents+"/mine", "").status)
		assert.NotNil(t, c.Get("incident", "mine"))
	}
}

func TestBadWritesAreRefused(t *testing.T) {
	c := newClient(t, fake.Options{})
	hidden := c.Insert("incident", nil)
	c.Hide("incident", hidden)
	assert.Equal(t, 404, c.do("DELETE", incidents+"/"+hidden, "").status)
	assert.Equal(t, 405, c.do("DELETE", incidents, "").status)
	for _, body := range []string{"", "null", "[]", `{"a":`} {
		assert.Equal(t, 400, c.do("POST", incidents, body).status, body)
	}
	c.header.Del("Accept")
	assert.Equal(t, 400, c.do("POST", incidents, "{}").status)
	assert.Equal(t, 1, c.Count("incident"))
}

func TestOnlyAnUnescapedPathReachesAnotherRecord(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("victim")
	assert.Equal(t, 404, c.do("DELETE", incidents+"/..%2Fthing%2Fvictim", "").status)
	assert.Equal(t, 204, c.do("DELETE", incidents+"/../thing/victim", "").status)
}

func TestAFaultComesBeforeOrAfterTheCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, fault := range append(fake.LostAnswers(), fake.ReadFaults()...) {
			c := newClient(t, fake.Options{})
			c.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fault)))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			r, err := c.try(c.request("POST", incidents, "{}").WithContext(ctx))
			cancel()
			assert.False(t, err == nil && r.status == http.StatusCreated && json.Valid([]byte(r.body)), fault.Kind)
			assert.Equal(t, fault.AfterCommit, c.Count("incident") == 1, fault.Kind)
		}
	})
}

func TestAWriteStillRunningIsInvisibleButCollides(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.SetFaults(fake.Next(1, fake.Fault{Kind: fake.BadGateway, AfterCommit: true, CommitDelay: time.Hour}))
	assert.Equal(t, 502, c.do("POST", incidents, `{"sys_id":"mine"}`).status)
	assert.Equal(t, 404, c.do("GET", incidents+"/mine", "").status)
	assert.Equal(t, 403, c.do("POST", incidents, `{"sys_id":"mine"}`).status)
	assert.Equal(t, 200, c.do("GET", incidents+"/mine", "").status)
}
