package tableinput

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
)

func parseTables(t *testing.T, fields string) ([]capture.TableConfig, error) {
	conf, err := Spec().ParseYAML("{url: acme, checkpoint_cache: cursors, "+fields+"}", nil)
	require.NoError(t, err)
	input, err := Parse(conf)
	return input.Reader.Tables, err
}

func TestAnEntryTakesTableDefaultsUnlessItSetsTheFieldEvenToItsDefault(t *testing.T) {
	const shared = `query: active=true, fields: [number], start_from: now, cursor_field: sys_created_on, display_value: all,
		deletes: tombstone, on_filter_exit: delete, on_query_change: start_again, on_bad_row: skip, exclude_reference_link: false,
		query_no_domain: true, query_category: replica, page_size: 7, poll_interval: 1m, schema_mode: typed, types: {number: string}`
	const defaults = `query: "", fields: [], start_from: beginning, cursor_field: sys_updated_on, display_value: false,
		deletes: off, on_filter_exit: "", on_query_change: refuse, on_bad_row: fail, exclude_reference_link: true,
		query_no_domain: false, query_category: "", page_size: 1000, poll_interval: 5s, schema_mode: raw, types: {}`

	want, err := parseTables(t, "tables: [{name: a, "+shared+"}, {name: b}]")
	require.NoError(t, err)
	got, err := parseTables(t, "table_defaults: {"+shared+"}, tables: [{name: a}, {name: b, "+defaults+"}]")
	require.NoError(t, err)
	assert.Equal(t, want, got)
	assert.Equal(t, capture.DeletesTombstone, got[0].Deletes)
}

func TestTableDefaultsWinOverTheInputsOwnFields(t *testing.T) {
	tables, err := parseTables(t, "page_size: 5, poll_interval: 9s, table_defaults: {page_size: 6}, tables: [{name: a}]")
	require.NoError(t, err)
	assert.Equal(t, 6, tables[0].PageSize)
	assert.Equal(t, 9*time.Second, tables[0].PollInterval)
}

func TestABadTableDefaultIsNamedWhereItStands(t *testing.T) {
	_, err := parseTables(t, "table_defaults: {start_from: soon}, tables: [{name: a, start_from: now}]")
	assert.ErrorContains(t, err, "table_defaults: start_from: ")
}

func TestEverySharedFieldWrapsItsDefault(t *testing.T) {
	conf, err := Spec().ParseYAML("{url: acme, checkpoint_cache: cursors}", nil)
	require.NoError(t, err)
	fields, err := fieldsOf(conf.Namespace(tableDefaults))
	require.NoError(t, err)
	require.NotEmpty(t, fields)
	for name, value := range fields {
		assert.IsType(t, unset{}, value, "%s would ignore table_defaults: write Default(unset{…})", name)
	}
}
