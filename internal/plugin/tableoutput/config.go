package tableoutput

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Config is the output's configuration, apart from the connection.
type Config struct {
	writeoutput.Config
	// Writer.Tables lists every table that may be written.
	Writer                                  tableapi.Config
	Table, Operation, SysID, IdempotencyKey *service.InterpolatedString
}

// Output is servicenow_table.
var Output = writeoutput.Define(Spec, func(parsed *service.ParsedConfig) (writeoutput.Config, writeoutput.API[tableapi.Message], error) {
	c, err := Parse(parsed)
	return c.Config, writeoutput.API[tableapi.Message]{Target: c.target, Messages: c.messages, Tables: c.Writer.Tables}, err
})

func (c *Config) target(client *servicenow.Client, log apply.Logger) apply.Target[tableapi.Message] {
	return tableapi.New(client, c.Writer, c.Policy, log)
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(conf *service.ParsedConfig) (Config, error) {
	read := configread.New(conf)
	interpolated := func(name string) *service.InterpolatedString {
		return configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, name)
	}
	if strings.Contains(read.String("correlation_query"), "${!") {
		read.Failf(interpolatedQuery)
	}
	filter, err := servicenow.ParseFilter(read.String("correlation_query"))
	read.Check(err, "correlation_query")
	c := Config{
		Table: interpolated("table"), Operation: interpolated("operation"),
		SysID: interpolated("sys_id"), IdempotencyKey: interpolated("idempotency_key"),
		Config: writeoutput.ReadConfig(read),
		Writer: tableapi.Config{
			UpdateMethod:          configread.Enum(read, []tableapi.Operation{tableapi.Patch, tableapi.Put}, "update_method"),
			OnAmbiguousCreate:     configread.Enum(read, tableapi.AmbiguousPolicies, "on_ambiguous_create"),
			CorrelationFields:     readCorrelationFields(read),
			CorrelationQuery:      filter,
			References:            configread.Field(read, (*service.ParsedConfig).FieldStringMap, "references"),
			OnUnresolvedReference: configread.Enum(read, tableapi.UnresolvedPolicies, "on_unresolved_reference"),
			QueryNoDomain:         read.Bool("query_no_domain"),
			OnNotFound:            configread.Enum(read, tableapi.NotFoundPolicies, "on_not_found"),
			OnUnknownField:        configread.Enum(read, tableapi.UnknownFieldPolicies, "on_unknown_field"),
			OnNull:                configread.Enum(read, tableapi.NullPolicies, "on_null"),
			OnNested:              configread.Enum(read, tableapi.NestedPolicies, "on_nested"),
			InputDisplayValue:     read.Bool("input_display_value"),
			BatchAPI:              read.Bool("batch_api"),
		},
	}
	for _, name := range read.Strings("allowed_tables") {
		c.Writer.Tables = append(c.Writer.Tables, strings.TrimSpace(name))
	}
	if err := read.Err(); err != nil {
		return c, err
	}
	if err := c.checkInterpolations(); err != nil {
		return c, err
	}
	if c.Writer.OnAmbiguousCreate == tableapi.AmbiguousFail && c.ErrorOutput == "" {
		return c, errors.New("on_ambiguous_create: fail needs error_output, because a nacked message would be replayed and could be created twice")
	}
	return c, c.Writer.Validate()
}

func readCorrelationFields(read *configread.Reader) (names []string) {
	for _, name := range read.Strings("correlation_fields") {
		names = append(names, strings.TrimSpace(name))
	}
	single := strings.TrimSpace(read.String("correlation_field"))
	if single == "" {
		return names
	}
	if names != nil {
		read.Failf(twoBusinessKeys)
	}
	return []string{single}
}

func (c *Config) checkInterpolations() error {
	allowed := c.Writer.Tables
	if table, fixed := c.Table.Static(); fixed {
		table = strings.TrimSpace(table)
		if len(allowed) > 0 && !slices.Contains(allowed, table) {
			return fmt.Errorf("table %q is not in allowed_tables: add it, or remove the list", table)
		}
		c.Writer.Tables = []string{table}
	} else if len(allowed) == 0 {
		return errors.New("an interpolated table needs allowed_tables, or any message could write to any table: list the tables that it may name")
	}
	if operation, fixed := c.Operation.Static(); fixed {
		if _, err := tableapi.ParseOperation(operation); err != nil {
			return fmt.Errorf("operation: %w", err)
		}
	}
	key, fixed := c.IdempotencyKey.Static()
	if fixed && key != "" {
		return errors.New("idempotency_key is the same for every message, so only the first would create a record: interpolate it, as in '${! this.event_id }'")
	}
	c.Writer.Keyed = !fixed
	return nil
}
