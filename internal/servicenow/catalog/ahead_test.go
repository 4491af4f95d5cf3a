package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestTablesThatAreReadTogetherAreDescribedAsIfAlone(t *testing.T) {
	names := []string{"incident", "change_request", "cmdb_ci", "sys_user", "u_child", "u_missing"}
	hiding := func(table, field, value string) func(*fake.Instance) {
		return func(in *fake.Instance) {
			in.HideWhere(table, func(r *fake.Record) bool { return r.Get(field) == value })
		}
	}
	for name, arrange := range map[string]func(*fake.Instance){
		"all readable":    func(*fake.Instance) {},
		"a hidden column": hiding("sys_dictionary", "element", "caller_id"),
		"a hidden parent": hiding("sys_db_object", "name", "task"),
		"no dictionary":   func(in *fake.Instance) { in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true }) },
	} {
		t.Run(name, func(t *testing.T) {
			in := fake.New(fake.Options{})
			in.Define(fake.Table{Name: "u_child", Parent: "incident", Columns: []fake.Column{{Name: "order", Type: "longint"}}})
			arrange(in)
			alone, together := catalogOf(t, in), catalogOf(t, in)
			together.Expect(names)
			for _, table := range names {
				want, wantErr := alone.Describe(t.Context(), table, Recent)
				got, err := together.Describe(t.Context(), table, Recent)
				assert.Equal(t, want, got, table)
				assert.Equal(t, wantErr, err, table)
			}
		})
	}
}

func TestAFreshDescriptionIsNeverOneThatWasReadAhead(t *testing.T) {
	in := fake.New(fake.Options{})
	tables := catalogOf(t, in)
	tables.Expect([]string{"incident", "change_request", "cmdb_ci", "sys_user"})
	_, err := tables.Describe(t.Context(), "incident", Recent)
	require.NoError(t, err)
	in.ResetJournal()
	_, err = tables.Describe(t.Context(), "cmdb_ci", Recent)
	require.NoError(t, err)
	assert.Empty(t, in.Requests())
	_, err = tables.Describe(t.Context(), "sys_user", Fresh)
	require.NoError(t, err)
	assert.NotEmpty(t, in.Requests())
}
