package tableinput

import (
	"errors"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLintRefusesTheSameTablesAsStartUp(t *testing.T) {
	env := service.NewEmptyEnvironment()
	require.NoError(t, env.RegisterBatchInput("reader", Spec(), func(*service.ParsedConfig, *service.Resources) (service.BatchInput, error) {
		return nil, errors.ErrUnsupported
	}))
	for tables, want := range map[string]string{
		"":           "tables is empty",
		"tables: []": "tables is empty",
		"tables: [{name: a}, {name: b, query: active=true, deletes: tombstone}]":      "tables[1] (b): on_filter_exit: it must be stated",
		"tables: [{name: a, query: active=true, deletes: Event, on_filter_exit: ''}]": "tables[0] (a): on_filter_exit: it must be stated",

		"table_defaults: {deletes: event}, tables: [{name: a}, {name: b, query: active=true}]":                                    "tables[1] (b): on_filter_exit: it must be stated",
		"table_defaults: {deletes: event, query: active=true}, tables: [{name: a}]":                                               "tables[0] (a): on_filter_exit: it must be stated",
		"table_defaults: {deletes: event}, tables: [{name: a, query: active=true, deletes: off}]":                                 "",
		"table_defaults: {deletes: event, query: active=true}, tables: [{name: a, on_filter_exit: delete}, {name: b, query: ''}]": "",
		"table_defaults: {on_filter_exit: delete}, tables: [{name: a, query: active=true, deletes: event}]":                       "",

		"tables: [{name: a, query: active=true, deletes: event, on_filter_exit: ignore}]": "",
		"tables: [{name: a, query: active=true, deletes: off}]":                           "",
		"tables: [{name: a, query: active=true}]":                                         "",
		"tables: [{name: a, deletes: event}]":                                             "",
		"tables: [{name: a, query: ' ', deletes: event}]":                                 "",
		"tables: [{name: a, query: ^EQ, deletes: event}]":                                 "",
	} {
		config := "{url: acme, checkpoint_cache: cursors, " + tables + "}"
		lints, err := env.NewComponentConfigLinter().LintInputYAML([]byte("reader: " + config))
		require.NoError(t, err, tables)
		conf, err := Spec().ParseYAML(config, env)
		require.NoError(t, err, tables)
		_, err = Parse(conf)
		if want == "" {
			assert.Empty(t, lints, tables)
			assert.NoError(t, err, tables)
			continue
		}
		assert.ErrorContains(t, err, want, tables)
		if assert.Len(t, lints, 1, tables) {
			assert.Contains(t, lints[0].What, want, tables)
		}
	}
}
