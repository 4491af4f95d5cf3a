package discover

import (
	"fmt"
	"net/url"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func explore(t *testing.T, instance *fake.Instance) *Explorer {
	client, err := servicenow.New(servicenow.Config{
		URL: &url.URL{Scheme: "https", Host: "acme.example"}, Transport: instance.Transport(),
		Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
	})
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return New(client)
}

func find(t *testing.T, instance *fake.Instance, pattern string) Listing {
	t.Helper()
	listing, err := explore(t, instance).Find(t.Context(), pattern, false)
	require.NoError(t, err)
	return listing
}

func (l Listing) names() (names []string) {
	for _, table := range l.Tables {
		names = append(names, table.Name)
	}
	return names
}

func TestAPatternListsTheMatchesThatCanBeRead(t *testing.T) {
	instance := fake.New(fake.Options{})
	instance.Seed("cmdb_ci_server", fake.Seeding{Rows: 1})
	instance.SetAccess("cmdb_ci_linux_server", func(a *fake.Access) { a.Denied = true })
	instance.Define(fake.Table{Name: "u_observer"})

	listing := find(t, instance, "SERVER")
	assert.Equal(t, []Table{
		{Name: "cmdb_ci_server", Label: "Cmdb ci server", Extends: "cmdb_ci_computer", Access: Readable},
		{Name: "u_observer", Label: "U observer", Access: NoRows},
	}, listing.Tables)
	assert.Equal(t, []string{"Left out: 1 table that the user may not read."}, listing.Notes)

	assert.Equal(t, []string{"sys_user", "sys_user_group"}, find(t, instance, "sys?user*").names())
	assert.Equal(t, []string{"change_request"}, find(t, instance, "change req").names(), "a label")
	instance.SetAccess("sys_db_object", func(a *fake.Access) { a.NoMatchFields, a.NoRangeFields = []string{"label"}, []string{"label"} })
	assert.Equal(t, []string{"change_request"}, find(t, instance, "change").names(), "a user who may not search")
}

func TestViewsAreListedToo(t *testing.T) {
	instance := fake.New(fake.Options{})
	instance.DefineView(fake.View{Name: "incident_view", Tables: []fake.ViewTable{{Table: "incident", Prefix: "inc"}}})
	instance.Define(fake.Table{Name: "sys_db_view", Columns: []fake.Column{{Name: "name"}, {Name: "label"}}})
	instance.Insert("sys_db_view", fake.Row{"name": "incident_view", "label": "Open tickets"})
	view := Table{Name: "incident_view", Label: "Open tickets", View: true, Access: NoRows}
	assert.Contains(t, find(t, instance, "incid").Tables, view)
	assert.Equal(t, []Table{view}, find(t, instance, "tickets").Tables)
}

func TestAPatternStaysOutOfTheQuery(t *testing.T) {
	instance := fake.New(fake.Options{})
	for _, pattern := range []string{"x^NQnameISNOTEMPTY", "javascript:gs.getUserID()", "(", "a\nb", "\xff"} {
		_, err := explore(t, instance).Find(t.Context(), pattern, false)
		assert.ErrorContains(t, err, "no table matches", pattern)
	}
	for _, request := range instance.Requests() {
		assert.NotRegexp(t, `NQ|javascript|\n`, request.Query)
	}
}

func TestThousandsOfTablesTakeAFewRequests(t *testing.T) {
	instance := fake.New(fake.Options{})
	for n := range 6000 {
		instance.Define(fake.Table{Name: fmt.Sprintf("u_table_%04d", n)})
	}
	listing := find(t, instance, "")
	assert.Greater(t, len(listing.Tables), 6000)
	assert.Equal(t, Untried, listing.Tables[0].Access)
	assert.Contains(t, listing.Notes[0], "--try-all")
	assert.LessOrEqual(t, instance.Stats().Requests, 4)

	const many = "u_table_*11*"
	assert.Equal(t, Untried, find(t, instance, many).Tables[0].Access)
	listing, err := explore(t, instance).Find(t.Context(), many, true)
	require.NoError(t, err)
	assert.Equal(t, NoRows, listing.Tables[MaxTried].Access)
}

func TestANameShowsTheFieldsWithTheirTypes(t *testing.T) {
	instance := fake.New(fake.Options{})
	instance.Seed("incident", fake.Seeding{Rows: 1})
	instance.HideField("incident", "close_notes")

	table := find(t, instance, "Incident").Tables[0]
	assert.Equal(t, "task", table.Extends)
	assert.Contains(t, table.Fields, Field{Name: "caller_id", Type: "reference", Reference: "sys_user"})
	assert.Contains(t, table.Fields, Field{Name: "opened_at", Type: "glide_date_time"}, "an inherited one")
	assert.Contains(t, table.Fields, Field{Name: "close_notes", Type: "string", Hidden: true})
}

func TestWithoutTheDictionaryItSaysWhatToGrant(t *testing.T) {
	for name, deny := range map[string]func(*fake.Access){
		"refused": func(a *fake.Access) { a.Denied = true }, "empty": func(a *fake.Access) { a.DeniedAsEmpty = true },
	} {
		t.Run(name, func(t *testing.T) {
			instance := fake.New(fake.Options{})
			instance.Seed("incident", fake.Seeding{Rows: 1})
			instance.SetAccess("sys_db_object", deny)

			listing := find(t, instance, "")
			assert.Contains(t, listing.names(), "incident")
			assert.NotContains(t, listing.names(), "kb_knowledge", "which the instance lacks")
			assert.Contains(t, listing.Notes[0], GrantDictionary)

			listing = find(t, instance, "incident")
			assert.True(t, slices.Contains(listing.Tables[0].Fields, Field{Name: "number"}))
			assert.Contains(t, listing.Notes[0], GrantDictionary)

			_, err := explore(t, instance).Describe(t.Context(), "incidents")
			assert.ErrorContains(t, err, "did you mean incident?")
			assert.ErrorContains(t, err, GrantDictionary)

			_, err = explore(t, instance).Find(t.Context(), "kb_", false)
			assert.ErrorContains(t, err, GrantDictionary)
		})
	}
}

func TestAMisspeltNameGetsASuggestion(t *testing.T) {
	explorer := explore(t, fake.New(fake.Options{Settings: fake.Settings{OtherWords: true}}))
	for wrong, advice := range map[string]string{
		"incidnet": "did you mean incident?", "Change Request": "did you mean change_request?", "cmdb-ci": "did you mean cmdb_ci?",
		"sys_users": "did you mean sys_user?", "weather": "`snconnect tables PATTERN`",
	} {
		_, err := explorer.Describe(t.Context(), wrong)
		assert.ErrorContains(t, err, advice)
	}
}
