package catalog

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func catalogOf(t *testing.T, in *fake.Instance) *Catalog {
	address, err := servicenow.ParseURL(fake.URL)
	require.NoError(t, err)
	auth := servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}}
	client, err := servicenow.New(servicenow.Config{URL: address, Auth: auth, Transport: in.Transport()})
	require.NoError(t, err)
	return New(client)
}

func TestDescribeFollowsParentsAndLetsTheChildWin(t *testing.T) {
	in := fake.New(fake.Options{})
	in.Define(fake.Table{Name: "u_child", Parent: "incident", Columns: []fake.Column{{Name: "order", Type: "longint"}}})
	tables := catalogOf(t, in)
	definition, err := tables.Describe(t.Context(), "u_child", Fresh)
	require.NoError(t, err)
	assert.Equal(t, []string{"u_child", "incident", "task"}, definition.Ancestry)
	assert.Equal(t, Column{Type: "longint"}, definition.Columns["order"])
	assert.Equal(t, Column{Type: "reference", Reference: "sys_user"}, definition.Columns["assigned_to"])
	assert.False(t, definition.Partial)

	in.HideWhere("sys_dictionary", func(r *fake.Record) bool { return r.Get("element") == "active" })
	definition, err = tables.Describe(t.Context(), "u_child", Fresh)
	require.NoError(t, err)
	assert.True(t, definition.Partial)
}

func TestDescribeDoesNotGuessWhenRightsAreMissing(t *testing.T) {
	for name, c := range map[string]struct {
		table  string
		access fake.Access
	}{
		"tables denied":  {"sys_db_object", fake.Access{Denied: true}},
		"parent hidden":  {"sys_db_object", fake.Access{HiddenFields: []string{"super_class"}}},
		"term dropped":   {"sys_db_object", fake.Access{HiddenFields: []string{"name"}}},
		"columns denied": {"sys_dictionary", fake.Access{DeniedAsEmpty: true}},
	} {
		in := fake.New(fake.Options{})
		in.SetAccess(c.table, func(a *fake.Access) { *a = c.access })
		_, err := catalogOf(t, in).Describe(t.Context(), "incident", Fresh)
		assert.ErrorIs(t, err, ErrNoDictionary, name)
	}
}

func TestADefinitionIsReadOnceForItsAgeAndOutlivesADenial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := fake.New(fake.Options{})
		tables := catalogOf(t, in)
		first, err := tables.Describe(t.Context(), "incident", time.Minute)
		require.NoError(t, err)
		requests := in.Stats().Requests

		in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true })
		presence, err := tables.Find(t.Context(), "incident", "numbr", time.Minute)
		require.NoError(t, err)
		assert.Equal(t, Missing, presence)
		assert.Equal(t, requests, in.Stats().Requests)

		time.Sleep(time.Minute)
		last, err := tables.Describe(t.Context(), "incident", time.Minute)
		assert.ErrorIs(t, err, ErrNoDictionary)
		assert.Equal(t, first, last)
	})
}

func TestACastMustNameASubclassWhereClassesCanBeRead(t *testing.T) {
	for denied, refuses := range map[string]bool{"sys_user": true, "sys_dictionary": true, "sys_db_object": false} {
		in := fake.New(fake.Options{})
		in.SetAccess(denied, func(a *fake.Access) { a.DeniedAsEmpty = true })
		for path, want := range map[string]string{
			"ref_sys_user.user_name": "sys_user does not extend task", "ref_incidnet.caller_id": "incidnet is not a table",
			"ref_incident.caller_id": "",
		} {
			_, err := catalogOf(t, in).Find(t.Context(), "task", path, Fresh)
			if refuses && want != "" {
				assert.ErrorContains(t, err, want, denied)
			} else {
				assert.NoError(t, err, "%s %s", denied, path)
			}
		}
	}
}
