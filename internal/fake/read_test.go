package fake_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestTheLimitAppliesBeforeACLs(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1", "2", "3", "4", "5")
	c.Hide("thing", "1")
	c.HideWhere("thing", func(r *fake.Record) bool { return r.ID() == "2" || r.ID() == "4" })

	first := c.list("thing", "ORDERBYsys_id", "limit=2", "fields=sys_id,a")
	assert.Empty(t, first.rows())
	assert.Equal(t, "5", first.header.Get("X-Total-Count"))
	assert.Contains(t, first.header.Get("Link"), `sysparm_fields=sys_id,a&sysparm_limit=2&sysparm_query=ORDERBYsys_id&sysparm_offset=2>;rel="next"`)
	assert.NotContains(t, first.header.Get("Link"), "prev")
	assert.Equal(t, "3", c.ids("", "limit=2", "offset=2"))
	assert.Empty(t, c.list("thing", "").header.Get("Link"))
	assert.Equal(t, 404, c.do("GET", "/api/now/table/thing/1", "").status)
	assert.JSONEq(t, `{"result":{"stats":{"count":"5"}}}`, c.do("GET", "/api/now/stats/thing?sysparm_count=true", "").body)
	assert.Len(t, c.Rows("thing"), 5)
	assert.Len(t, c.VisibleRows("thing"), 2)

	c.Unhide("thing", "1")
	assert.Equal(t, "1 3 5", c.ids(""))
}

func TestWithoutACountTheHeaderHoldsTheRowsScanned(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1", "2", "3")
	c.Hide("thing", "1", "2", "3")
	assert.Equal(t, "2", c.list("thing", "", "no_count=true", "limit=2").header.Get("X-Total-Count"))
	assert.Equal(t, "1", c.list("thing", "", "no_count=true", "limit=2", "offset=2").header.Get("X-Total-Count"))
	c.Set(func(s *fake.Settings) { s.OmitUncountedTotal = true })
	assert.Empty(t, c.list("thing", "", "no_count=true").header.Get("X-Total-Count"))
}

func TestRowsCanLeaveBetweenThePageAndTheCount(t *testing.T) {
	for countFirst, want := range map[bool][2]string{false: {"1 2", "1"}, true: {"2", "2"}} {
		c := newClient(t, fake.Options{})
		c.things("1", "2")
		c.SetFaults(fake.Next(1, fake.Fault{CountFirst: countFirst, BetweenQueries: func() { c.Delete("thing", "1") }}))
		r := c.list("thing", "ORDERBYsys_id")
		assert.Equal(t, want, [2]string{r.column("sys_id"), r.header.Get("X-Total-Count")})
	}
}

func TestOnlyVersionOneAnswers404ToNoMatch(t *testing.T) {
	c := newClient(t, fake.Options{})
	for path, want := range map[string]int{
		"/api/now/v1/table/thing": 404, "/api/now/v2/table/thing": 200, "/api/now/table/thing": 200,
		"/api/now/table/typo": 400, "/api/now/nothing": 400, "/nav_to.do": 302,
	} {
		assert.Equal(t, want, c.do("GET", path, "").status, path)
	}
}

func TestLongQueriesAreRefused(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1", "2")
	long := "a!=" + strings.Repeat("x", 3000)
	assert.Contains(t, c.list("thing", long, "limit=1").body, "Pagination not supported")
	assert.Equal(t, "1 2", c.ids(long))
	assert.Equal(t, "1", c.ids(long, "limit=1", "suppress_pagination_header=true"))
	assert.Equal(t, 414, c.list("thing", long+long+long).status)
}

func TestAHiddenFieldIsAbsentAndItsTermsAreDropped(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1")
	c.HideField("thing", "sys_updated_on")
	assert.NotContains(t, c.list("thing", "").body, "sys_updated_on")
	assert.JSONEq(t, `{"result":[{"sys_id":"1"}]}`, c.list("thing", "sys_updated_on>2030-01-01", "fields=sys_id,sys_updated_on,typo").body)
	c.Set(func(s *fake.Settings) { s.HiddenFieldTerms = fake.QueryForbidden })
	assert.Equal(t, 403, c.list("thing", "sys_updated_on>2030-01-01").status)
}

func TestDisplayValuesAndLinks(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{UserZone: time.FixedZone("west", -7*3600), DisplayLayout: "02/01/2006 15:04"}})
	c.Insert("sys_user", fake.Row{"sys_id": "u", "name": "Operator"})
	c.Insert("incident", fake.Row{"caller_id": "u", "state": "2"}, fake.At(noon))
	const link = `"link":"` + fake.URL + `/api/now/table/sys_user/u"`
	for params, want := range map[string]string{
		"display_value=false": `"caller_id":{` + link + `,"value":"u"},"caller_id.name":"Operator","parent":"","state":"2","sys_updated_on":"2024-05-01 12:00:00"`,
		"display_value=true": `"caller_id":{` + link + `,"display_value":"Operator"},"caller_id.name":"Operator","parent":"","state":"In Progress",
			"sys_updated_on":"01/05/2024 05:00"`,
		"exclude_reference_link=true": `"caller_id":"u","caller_id.name":"Operator","parent":"","state":"2","sys_updated_on":"2024-05-01 12:00:00"`,
		"display_value=all": `"caller_id":{` + link + `,"display_value":"Operator","value":"u"},"caller_id.name":{"display_value":"Operator","value":"Operator"},
			"parent":{"display_value":"","value":""},"state":{"display_value":"In Progress","value":"2"},
			"sys_updated_on":{"display_value":"01/05/2024 05:00","value":"2024-05-01 12:00:00"}`,
	} {
		assert.JSONEq(t, `{"result":[{`+want+`}]}`, c.list("incident", "", params, "fields=caller_id,caller_id.name,parent,state,sys_updated_on").body)
	}
}

func TestOtherDomainsAreLeftOut(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{Domain: "ours"}})
	for _, domain := range []string{"global", "ours", "theirs"} {
		c.Insert("incident", fake.Row{"sys_id": domain, "sys_domain": domain})
	}
	assert.Equal(t, "global ours", c.list("incident", "ORDERBYsys_id").column("sys_id"))
	assert.Len(t, c.list("incident", "", "query_no_domain=true").rows(), 3)
	c.Set(func(s *fake.Settings) { s.IgnoreNoDomain = true })
	assert.Len(t, c.list("incident", "", "query_no_domain=true").rows(), 2)
}

func TestSeededIncidentsAreRealisticAndMatchTheTruth(t *testing.T) {
	c := newClient(t, fake.Options{})
	ids := c.Seed("incident", fake.Seeding{Rows: 200, PrefixShare: 0.9, HiddenShare: 0.25})
	require.Equal(t, 20, c.BulkUpdate("incident", 20, fake.Row{"description": "", "cause": "a \"quoted\"\nline"}))
	page := c.list("incident", "ORDERBYsys_id")
	rows := page.rows()
	assert.InDelta(t, 150, len(rows), 20)
	assert.InDelta(t, 90, len(rows[0]), 8)
	assert.InDelta(t, 3000, len(page.body)/len(rows), 300)
	assert.InDelta(t, 180, strings.Count(" "+strings.Join(ids, " "), " a1b2"), 15)
	assert.Equal(t, decode[[]fake.Row](c.list("incident", "ORDERBYsys_id", "exclude_reference_link=true")), c.VisibleRows("incident"))
}
