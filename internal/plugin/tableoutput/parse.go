package tableoutput

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Config is the output's configuration, apart from the connection.
type Config struct {
	// Writer.Tables lists every table that may be written.
	Writer                                  apply.Config
	Table, Operation, SysID, IdempotencyKey *service.InterpolatedString
	SuccessOutput, ErrorOutput              string
	ReportRequestBody                       bool
	MaxInFlight                             int
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(conf *service.ParsedConfig) (Config, error) {
	read := configread.New(conf)
	interpolated := func(name string) *service.InterpolatedString {
		return configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, name)
	}
	filter, err := servicenow.ParseFilter(read.String("correlation_query"))
	read.Check(err, "correlation_query")
	c := Config{
		Table: interpolated("table"), Operation: interpolated("operation"),
		SysID: interpolated("sys_id"), IdempotencyKey: interpolated("idempotency_key"),
		SuccessOutput: read.String("success_output"), ErrorOutput: read.String("error_output"),
		ReportRequestBody: read.Bool("report_request_body"),
		MaxInFlight:       read.IntAtLeast(1, "max_in_flight"),
		Writer: apply.Config{
			UpdateMethod: configread.Enum(read, []apply.Operation{apply.Patch, apply.Put}, "update_method"),
			OnAmbiguousCreate: configread.Enum(read,
				[]apply.AmbiguousPolicy{apply.AmbiguousDerivedID, apply.AmbiguousLookup, apply.AmbiguousRetry, apply.AmbiguousFail}, "on_ambiguous_create"),
			CorrelationField: strings.TrimSpace(read.String("correlation_field")),
			CorrelationQuery: filter,
			OnNotFound:       configread.Enum(read, []apply.NotFoundPolicy{apply.NotFoundFail, apply.NotFoundIgnore, apply.NotFoundCreate}, "on_not_found"),
			OnUnknownField: configread.Enum(read,
				[]apply.UnknownFieldPolicy{apply.UnknownFail, apply.UnknownDrop, apply.UnknownReport, apply.UnknownSend}, "on_unknown_field"),
			OnNull:            configread.Enum(read, []apply.NullPolicy{apply.NullOmit, apply.NullClear, apply.NullReject}, "on_null"),
			OnNested:          configread.Enum(read, []apply.NestedPolicy{apply.NestedReject, apply.NestedFlatten, apply.NestedStringify}, "on_nested"),
			InputDisplayValue: read.Bool("input_display_value"),
			BatchAPI:          read.Bool("batch_api"),
			SettleTime:        read.Duration("settle_time"),
			OutageThreshold:   read.IntAtLeast(0, "outage_threshold"),
			OutageGracePeriod: read.Duration("outage_grace_period"),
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
	if c.Writer.OnAmbiguousCreate == apply.AmbiguousFail && c.ErrorOutput == "" {
		return c, errors.New("on_ambiguous_create: fail needs error_output, because a nacked message would be replayed and could be created twice")
	}
	return c, c.Writer.Validate()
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
		if _, err := apply.ParseOperation(operation); err != nil {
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
