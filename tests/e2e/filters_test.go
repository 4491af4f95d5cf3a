package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestCopiedQueriesReachTheInstanceWhole(t *testing.T) {
	t.Parallel()
	for query, rows := range map[string]int{
		"GOTOshort_descriptionLIKEdisk": 1,
		"short_descriptionLIKE100%":     1,
		// The fake knows neither tags nor related lists, and drops these terms.
		"sys_tags.0a1bEXCLUDING0a1b":                                       2,
		"RLQUERYtask_sla.task,>=1^stage=done^NQstage=paused^ENDRLQUERY^EQ": 2,
	} {
		r := newReadRig(t)
		r.in.Insert("incident", fake.Row{"short_description": "disk at 100%"})
		r.in.Insert("incident", fake.Row{"short_description": "printer"})
		code, output := r.export("[{name: incident, query: '" + query + "'}]")
		require.Zero(t, code, output)
		assert.Len(t, r.messages(), rows, query)
		assert.True(t, slices.ContainsFunc(r.in.Requests(), func(req fake.Request) bool {
			return strings.HasPrefix(req.Params.Get("sysparm_query"), strings.TrimSuffix(query, "^EQ")+"^sys_")
		}), query)
	}
}

func TestAFieldOfASubclassIsCheckedAgainstThatClass(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	r.in.Seed("change_request", fake.Seeding{Rows: 50})
	code, output := r.export("[{name: task, query: ref_incident.caler_id=abc}]")
	assert.NotZero(t, code)
	assert.Contains(t, output, "ref_incident.caler_id, which does not exist")

	const tables = "[{name: task, query: ref_incident.caller_id=abc}]"
	code, output = r.export(tables)
	require.Zero(t, code, output)
	assert.Empty(t, r.messages())

	r.env["DIR"] = t.TempDir()
	id := r.in.Insert("incident", fake.Row{"caller_id": "abc"})
	r.in.Insert("incident", fake.Row{"caller_id": "other"})
	code, output = r.export(tables)
	require.Zero(t, code, output)
	require.Len(t, r.messages(), 1)
	assert.Contains(t, r.messages()[0].Body, id)
}

func TestLintRefusesTheQueriesThatRunDoes(t *testing.T) {
	t.Parallel()
	const pipeline = `
input:
  servicenow_table: {url: 'http://127.0.0.1:1', checkpoint_cache: c, tables: [{name: incident, query: '${READ:}'}]}
output:
  servicenow_table: {url: 'http://127.0.0.1:1', table: incident, correlation_field: number, correlation_query: '${WRITE:}'}
cache_resources: [{label: c, memory: {}}]`
	file := harness.WriteFile(t, "p.yaml", pipeline)
	for query, want := range map[string]string{
		"numberISNOTEMPTY%5Eactive%3Dtrue": "numberISNOTEMPTY^active=true", "active = true": "is not valid", "a=1^ORDERBYb": "override the order",
	} {
		for _, run := range [][2]string{{"lint", "READ"}, {"lint", "WRITE"}, {"run", "READ"}} {
			result := cliRun(t, harness.Env{run[1]: query}, run[0], file)
			assert.Equal(t, 1, result.Code, "%s %s", run, query)
			assert.Contains(t, result.Output, want)
		}
	}
	assert.Zero(t, cliRun(t, harness.Env{"READ": "active=true", "WRITE": "aLIKE5%"}, "lint", file).Code)
}

func TestAWrongClassOrArrowIsRefusedRatherThanIgnored(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	r.in.Seed("incident", fake.Seeding{Rows: 3})
	for query, want := range map[string]string{
		"ref_sys_user.user_name=nobody": "sys_user does not extend task; after ref_, write the name of a table that extends task",
		"ref_incidnet.caller_id=x":      "incidnet is not a table",
		"short_description->x=1":        "after short_description, which is of type string and no dynamic attribute store",
	} {
		code, output := r.export("[{name: task, query: '" + query + "'}]")
		assert.NotZero(t, code, query)
		assert.Contains(t, output, want)
		assert.Empty(t, r.messages(), query)
	}

	r.in.Define(fake.Table{Name: "u_item", Columns: []fake.Column{{Name: "u_store", Type: "dynamic_attribute_store"}}})
	code, output := r.export("[{name: u_item, query: 'u_store->size=1'}]")
	assert.Zero(t, code, output)
	assert.Contains(t, output, "cannot check what follows u_store->")
}
