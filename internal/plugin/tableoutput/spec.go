// Package tableoutput is what is particular to the servicenow_table output: its fields, and how a message is read.
package tableoutput

import (
	"fmt"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

const description = `Each message is a JSON object of column names and values, and becomes one create, update or delete. Messages for one record are written in order, and different records in parallel.

A message is acknowledged only when the instance has confirmed the write. An outage, throttling, a changed password or a revoked role holds the stream and fails no message. A message that the instance refuses fails alone: it goes to ` + "`error_output`, or else is nacked with its own error, so that `fallback` can take it." + ` So does a message that a processor has failed on.

Rows from the ` + "`servicenow_table`" + ` input are accepted as they are, in every display and schema mode. Fields that the platform sets itself, such as ` + "`sys_updated_on`" + `, are left out. Rename and pick fields with a mapping.`

// Both lint and Parse give these.
const (
	interpolatedQuery = "correlation_query is not interpolated, so it would match no record and every message would create one: " +
		"list the columns of the business key under correlation_fields instead"
	twoBusinessKeys = "correlation_field and correlation_fields are both set: list all the columns under correlation_fields"
)

var lintRule = fmt.Sprintf(`
let single = this.correlation_field.or("").string().trim() != ""
let several = this.correlation_fields.or([]).length() > 0
root = [
  if this.table.or("").string().contains("${!") && this.allowed_tables.or([]).length() == 0 { "an interpolated table needs allowed_tables" },
  if this.on_ambiguous_create.or("") == "fail" && this.error_output.or("") == "" { "on_ambiguous_create: fail needs error_output" },
  if this.on_ambiguous_create.or("") == "correlation_lookup" && !$single && !$several {
    "on_ambiguous_create: correlation_lookup needs correlation_field"
  },
  if this.correlation_query.or("").string().contains("${!") { %q },
  if $single && $several { %q },
].filter(problem -> problem != null)`, interpolatedQuery, twoBusinessKeys)

// Spec returns the output's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Creates, updates and deletes records in ServiceNow tables, each once and in order.").
		Description(description).
		Fields(connection.Fields()...).
		Fields(addressFields()...).
		Fields(referenceFields()...).
		Fields(policyFields()...).
		Fields(writeoutput.ReportFields()...).
		Field(service.NewBoolField("batch_api").Default(false).
			Description("Send up to 50 writes to a request through the Batch API. Faster where requests are slow or rationed, but a slow "+
				"record delays the others in its request, and one lost answer leaves them all to be settled.")).
		Fields(writeoutput.PacingFields()...).
		LintRule(lintRule).
		Example("Upsert by a business key", "Finds each incident by `correlation_id`, and creates it if there is none. "+
			"Messages name the caller by e-mail address and the group by name.", `
output:
  servicenow_table:
    url: acme
    auth:
      username: kafka
      password_file: /run/secrets/servicenow
    table: incident
    operation: upsert
    correlation_field: correlation_id
    correlation_query: active=true
    references: {caller_id: email, assignment_group: name}
`)
}

func addressFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewInterpolatedStringField("table").
			Description("The table's name. When it is interpolated, `allowed_tables` is required.").Examples("incident", "${! @table }"),
		service.NewStringListField("allowed_tables").Default([]any{}).
			Description("The tables that an interpolated `table` may name. A message for any other is rejected."),
		service.NewInterpolatedStringField("operation").Default(string(tableapi.Auto)).
			Description("`auto`, `create`, `patch`, `put`, `upsert` or `delete`, in any letter case; empty is `auto`. Under `auto` a tombstone "+
				"deletes, a message with an id updates and one without creates; a row from the `servicenow_table` input goes by its `operation` "+
				"metadata. That input's `read`, `insert` and `update` mean `upsert`, and `post` means `create`. `upsert` finds the record "+
				"by `correlation_field`, or by id when that is unset, and deletes on a tombstone.").
			Examples("upsert", "${! @operation }"),
		service.NewInterpolatedStringField("sys_id").Default("").
			Description("The record's id. When empty, the body's `sys_id`; a message whose body names another id is rejected. When unset, " +
				"a tombstone goes by `servicenow_sys_id`, or else by its Kafka key unless `correlation_field` is set.").
			Example("${! @kafka_key }"),
		service.NewStringEnumField("update_method", string(tableapi.Patch), string(tableapi.Put)).Default(string(tableapi.Defaults().UpdateMethod)).
			Description("The method with which `auto` and `upsert` update. With either, fields that are not sent keep their values."),
		service.NewStringField("correlation_field").Default("").
			Description("The column that holds a business key, whose value is taken from the body. It finds the record for `upsert`, for " +
				"`correlation_lookup`, and for a `patch`, `put` or `delete` without an id. Up to 100 look-ups share a request; index the column. " +
				"Several matches reject the message.").
			Example("correlation_id"),
		service.NewStringListField("correlation_fields").Default([]any{}).
			Description("The columns of a business key that has several, instead of `correlation_field`. A message needs a value for each.").
			Example([]string{"name", "serial_number"}),
		connection.QueryField("correlation_query").Default("").
			Description("An encoded query that narrows the look-up by business key. It is the same for every message, and a new record must match it.").
			Example("active=true"),
		service.NewBoolField("query_no_domain").Default(false).Advanced().
			Description("Look up, update and delete records in every domain, not only the user's. Needs the role `query_no_domain_table_api`."),
	}
}

func referenceFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringMapField("references").Default(map[string]any{}).
			Description("For each reference or list column, the field of its target that messages hold instead of a `sys_id`. The target " +
				"comes from the dictionary. Look-ups are batched, and a match is remembered for 5 minutes.").
			Example(map[string]any{"caller_id": "email", "assignment_group": "name"}),
		service.NewStringAnnotatedEnumField("on_unresolved_reference", map[string]string{
			string(tableapi.UnresolvedReject): "Reject the message.",
			string(tableapi.UnresolvedDrop):   "Leave the field out, and name it in the report's `unresolved_references`. A column of the business key is never left out.",
		}).Default(string(tableapi.Defaults().OnUnresolvedReference)).
			Description("For a value under `references` that matches no record, or several. A look-up that fails holds the stream instead."),
	}
}

func policyFields() []*service.ConfigField {
	defaults := tableapi.Defaults()
	return []*service.ConfigField{
		service.NewStringAnnotatedEnumField("on_ambiguous_create", map[string]string{
			string(tableapi.AmbiguousDerivedID): "Choose the new record's `sys_id`, so that a repeat collides instead of duplicating. Costs no request.",
			string(tableapi.AmbiguousLookup):    "Look for the record by `correlation_field` before every create. For instances that ignore a chosen id.",
			string(tableapi.AmbiguousRetry):     "Send it again, and accept duplicates.",
			string(tableapi.AmbiguousFail):      "Report it to `error_output` as unknown. A replay after a crash can still duplicate.",
		}).Default(string(defaults.OnAmbiguousCreate)).Description("How to settle a create whose answer was lost."),
		service.NewInterpolatedStringField("idempotency_key").Default("").
			Description("What a new record's id is derived from, with the table: messages with one key create one record, and a key that comes " +
				"out empty rejects the message. When unset, the Kafka topic, partition, offset and timestamp and the body serve, so a mapping " +
				"that uses `now()` or `uuid_v4()` needs a key. Without those too the id is random, which survives retries but not a crash.").
			Example("${! @event_id }"),
		service.NewStringAnnotatedEnumField("on_not_found", map[string]string{
			string(tableapi.NotFoundFail):   "Reject the message.",
			string(tableapi.NotFoundIgnore): "Acknowledge it, and report it as `not_found`.",
			string(tableapi.NotFoundCreate): "Create the record, under the same id.",
		}).Default(string(defaults.OnNotFound)).Description("For an update that finds no record. A delete that finds none is always acknowledged."),
		service.NewStringAnnotatedEnumField("on_unknown_field", map[string]string{
			string(tableapi.UnknownFail):   "Reject the message.",
			string(tableapi.UnknownDrop):   "Leave the field out.",
			string(tableapi.UnknownReport): "Leave it out, and name it in the report's `dropped_fields`.",
			string(tableapi.UnknownSend):   "Send it; the instance ignores it.",
		}).Default(string(defaults.OnUnknownField)).
			Description("For a field that the table lacks. If the user may not read the dictionary, there is one warning and all fields are sent."),
		service.NewStringAnnotatedEnumField("on_null", map[string]string{
			string(tableapi.NullOmit):   "Leave the field as it is.",
			string(tableapi.NullClear):  "Empty the field. A copy of rows in the `typed` schema mode needs this.",
			string(tableapi.NullReject): "Reject the message.",
		}).Default(string(defaults.OnNull)).Description("For a JSON null."),
		service.NewStringAnnotatedEnumField("on_nested", map[string]string{
			string(tableapi.NestedReject):    "Reject the message.",
			string(tableapi.NestedFlatten):   "Write `{\"u\": {\"site\": 1}}` to `u_site`, up to 16 levels deep and 10,000 fields. A list is rejected.",
			string(tableapi.NestedStringify): "Write it as JSON text.",
		}).Default(string(defaults.OnNested)).
			Description("For an object or a list. The API's own `{value, display_value, link}` objects and lists for list columns are always taken."),
		service.NewBoolField("input_display_value").Default(false).
			Description("Give references and choices by name instead of by stored value. Date-times are then read in the user's time zone and format."),
	}
}
