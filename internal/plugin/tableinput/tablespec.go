package tableinput

import (
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func tableFields() []*service.ConfigField {
	return append([]*service.ConfigField{
		service.NewStringField("name").Description("The table or view. Rows of its subclasses are included.").Example("incident"),
		service.NewStringField("alias").Default("").Description("Tells apart two entries for one table; when empty, the name."),
	}, sharedFields()...)
}

// sharedFields are those of both an entry and table_defaults. A default must be wrapped in unset.
func sharedFields() []*service.ConfigField {
	return []*service.ConfigField{
		connection.QueryField("query").Default(unset{""}).Example("active=true^priority<=2").
			Description(code(`An encoded query of up to 4000 bytes, as "Copy query" on a list's breadcrumb gives it, without ~ORDERBY~.`)),
		service.NewStringListField("fields").Default(unset{[]string{}}).Example([]string{"number", "state", "caller_id.name"}).
			Description(code("The fields to fetch; when empty, all. The id, the cursor and ~sys_mod_count~ are always added. " +
				"The instance's cost is per value, so this is what makes reading faster.")),
		service.NewBoolField("subclass_fields").Default(unset{false}).
			Description(code("Send each row with the columns of its own class, typed by that class, and name the class in " +
				"~servicenow_class~. ~fields~ may then name any subclass's columns. See [classes](../reading.md#classes).")),
		service.NewStringField("start_from").Default(unset{"beginning"}).Examples("now", "2026-01-31", "2026-01-31T08:00:00+01:00").
			Description(code("Where a table with no checkpoint starts: ~beginning~, ~now~, or a date or time, inclusive, and UTC unless it has an offset.")),
		service.NewStringField("cursor_field").Default(unset{capture.DefaultCursorField}).Examples("sys_created_on", "inc_sys_updated_on").
			Description(code("The date-time that moves when a row changes. Use ~sys_created_on~ for tables that are only inserted into, " +
				"such as logs; they are backfilled a day at a time, which suits rotated tables.")),
		service.NewStringField("id_field").Default(unset{capture.DefaultIDField}).Example("inc_sys_id").Advanced().
			Description("The field that identifies a row. A view needs a prefixed one, which may repeat across rows."),
		service.NewStringEnumField("display_value", "false", "true", "all").Default(unset{"false"}).
			Description(code("Stored values (~false~), labels and the user's time zone (~true~), or both (~all~). Labels are slower for the instance.")),
		service.NewStringAnnotatedEnumField("deletes", map[string]string{
			string(capture.DeletesOff):       "Deletes are not captured.",
			string(capture.DeletesEvent):     code(`The body is ~{"sys_id": "…"}~.`),
			string(capture.DeletesTombstone): code("The body is empty and ~kafka_tombstone_message~ is true."),
		}).Default(unset{string(capture.DeletesOff)}).
			Description(code("How to send deleted rows. It needs read access to ~sys_audit_delete~, and to ~sys_db_object~ for a table with subclasses.")),
		service.NewStringField("on_filter_exit").Default(unset{""}).Examples("ignore", "delete").
			Description(code("What to do when a row changes and no longer matches ~query~, or is reclassified out of the table: " +
				"~ignore~ leaves its last matching version " +
				"downstream, and ~delete~ sends a delete, possibly for a row that was never sent. Empty is ~ignore~, but it must be " +
				"stated when both ~query~ and ~deletes~ are set.")).
			LintRule(`root = if !["", "ignore", "delete"].contains(this.string().lowercase()) { ["must be ignore or delete"] }`),
		service.NewStringAnnotatedEnumField("priority", map[string]string{
			string(servicenow.RankHigh):   code("Slowed last, and never by ~max_poll_interval~. Its requests go first."),
			string(servicenow.RankNormal): "Slowed until all polls fit.",
			string(servicenow.RankLow):    "Slowed to four times a normal table's interval.",
		}).Default(unset{string(servicenow.RankNormal)}).
			Description(code("Who keeps its pace when ~requests_per_hour~ is short. See [many tables](../estates.md).")),
		service.NewStringEnumField("on_query_change", string(capture.RefuseChange), string(capture.KeepPosition), string(capture.StartAgain)).
			Default(unset{string(capture.RefuseChange)}).Advanced().
			Description(code("What to do with a checkpoint made under another ~query~, ~name~, ~id_field~ or ~query_no_domain~. " +
				"~keep_position~ does not send older rows that now match; ~start_again~ goes back to ~start_from~.")),
		service.NewStringEnumField("on_bad_row", "fail", "skip").Default(unset{"fail"}).Advanced().
			Description(code("What to do with a row that comes without its id or its cursor field, is larger than ~max_response_bytes~, " +
				"or is not valid JSON: park the table, or leave the row out and count it." +
				" A row whose stamp is merely empty is delivered by the backfill.")),
		service.NewDurationField("full_refresh_interval").Default(unset{"0s"}).Example("24h").Advanced().
			Description("When above zero, the whole table is read again at this interval instead of being followed. For tables with no usable stamp."),
		service.NewBoolField("exclude_reference_link").Default(unset{true}).Advanced().
			Description(code("Send a reference as its sys_id rather than as ~{link, value}~.")),
		service.NewBoolField("query_no_domain").Default(unset{false}).Advanced().
			Description(code("Include rows outside the user's domains. It needs the role ~query_no_domain_table_api~.")),
		service.NewStringField("query_category").Default(unset{""}).Advanced().
			Description("A query category, by which an instance can send the reads to a replica."),
		service.NewIntField("page_size").Optional().Advanced().Description("Overrides the input's, for this table."),
		service.NewDurationField("poll_interval").Optional().Advanced().Description("Overrides the input's, for this table."),
		schemaModeField().Optional().Advanced().Description("Overrides the input's, for this table."),
		service.NewStringMapField("types").Default(unset{map[string]any{}}).Advanced().Example(map[string]any{"u_cost": "decimal"}).
			Description(code("Types for ~schema_mode: typed~ that override the dictionary's, by field: ~" + strings.Join(shape.TypeNames(), "~, ~") + "~.")),
	}
}
