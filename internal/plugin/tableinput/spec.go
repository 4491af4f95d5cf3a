// Package tableinput is the servicenow_table input: its config, and the adapter from a capture.Reader to Benthos. It
// registers nothing, so commands that inspect a pipeline can use it too.
package tableinput

import (
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/connection"
)

const description = `Copies each table, then follows its changes by polling the Table API. Delivery is at least once and in order per
row, and the checkpoint moves only past messages that have been acknowledged. A rejected message is repeated until it is accepted.
[Delivery guarantees](../guarantees.md) has the details and the limits.

A message is one row, as JSON. The metadata lets a pipeline route and key it without parsing the body:

| Key | Value |
|---|---|
| ~table~ | The table's name |
| ~operation~ | ~read~ in a backfill, then ~insert~, ~update~ or ~delete~ |
| ~servicenow_sys_id~ | The value of ~id_field~ |
| ~servicenow_alias~ | The entry's alias |
| ~servicenow_instance~ | The instance's host |
| ~servicenow_updated_on~ | The value of ~cursor_field~ (UTC), or the time of the delete; absent when empty |
| ~servicenow_updated_ms~ | The same in Unix milliseconds, as an integer |
| ~servicenow_mod_count~ | The row's ~sys_mod_count~, as an integer; absent when it has none |
| ~kafka_tombstone_message~ | ~true~ on a tombstone |
| ~schema~ | The row's structure in Benthos' common format, unless ~schema_mode~ is ~raw~ |

A table that fails for good (it is unknown, denied, or its query is invalid) is parked and tried again later while the others
go on. When none can go on, the snconnect binary exits non-zero.`

// code lets the raw strings here write Markdown's backtick as a tilde.
func code(text string) string { return strings.ReplaceAll(text, "~", "`") }

// Spec is the input's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Categories("Services").
		Summary("Streams the rows of ServiceNow tables and their changes.").
		Description(code(description)).
		Fields(connection.Fields()...).
		Fields(
			service.NewObjectListField("tables", tableFields()...).Description("The tables and database views to read."),
			service.NewStringField("checkpoint_cache").
				Description(code("The label of the cache resource that keeps each table's position. It must be durable: ~bolt~, ~redpanda~ or ~redis~.")),
			service.NewStringField("checkpoint_key").Default(capture.DefaultCheckpointKey).
				Description("The start of every checkpoint's key, which goes on with the instance, the alias and the cursor field. "+
					"Give each pipeline that reads the same table through one cache its own."),
			service.NewDurationField("poll_interval").Default(capture.DefaultPollInterval.String()).
				Description("The time between polls of a table. An idle table costs about one request a poll. Stamps are whole "+
					"seconds, so values below 1s act as 1s."),
			service.NewIntField("page_size").Default(capture.DefaultPageSize).
				Description("The most rows asked for at once, up to 10000. A page starts small and grows to about 4 MiB. It shrinks "+
					"when the instance cancels one, and grows back."),
			service.NewIntField("backfill_parallelism").Default(capture.DefaultBackfillParallelism).
				Description(code("Pages of one table fetched at once during a backfill, or to catch up after a bulk update. "+
					"~max_concurrent_requests~ bounds all tables together.")),
			service.NewDurationField("late_commit_window").Default(capture.DefaultLateCommitWindow.String()).
				Description("How long after its stamp a change may become visible, through a slow transaction or a lagging "+
					"replica, and still be found. It delays nothing; a longer one costs memory and a few more listings of keys."),
			service.NewIntField("max_remembered_rows").Default(capture.DefaultMaxRemembered).Advanced().
				Description(code("How many rows changed within ~late_commit_window~ are remembered per table, at up to 100 bytes each. "+
					"Rows beyond that are sent twice.")),
			schemaModeField().Default(string(shape.Raw)),
			service.NewBoolField("stop_when_caught_up").Default(false).
				Description("End the input once everything that existed at the start has been acknowledged, for a one-off export. "+
					"The binary exits 0, or non-zero if any table was parked."),
			shardField(),
			coordinationField(),
		).
		LintRule(lintRule).
		Example("Two tables into Kafka", "Each table goes to its own topic, keyed by sys_id.", example)
}

const example = `
input:
  servicenow_table:
    url: acme
    auth:
      username: kafka
      password_file: /run/secrets/servicenow
    tables:
      - name: incident
        deletes: tombstone
      - name: change_request
        query: type=emergency
        fields: [number, state, short_description]
    checkpoint_cache: cursors

output:
  kafka_franz:
    seed_brokers: [localhost:9092]
    topic: servicenow.${! @table }
    key: ${! @servicenow_sys_id }

cache_resources:
  - label: cursors
    bolt: { path: ./cursors.db }
`

func schemaModeField() *service.ConfigField {
	return service.NewStringAnnotatedEnumField("schema_mode", map[string]string{
		string(shape.Raw):     "Rows as the instance sends them, at no cost.",
		string(shape.Strings): code("Every field a flat string, with ~schema~ metadata."),
		string(shape.Typed):   code("Values converted by ~sys_dictionary~, empty as null, with ~schema~ metadata."),
	}).Description("The shape of a message. See [reading tables](../reading.md#types).")
}

func tableFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("name").Description("The table or view. Rows of its subclasses are included.").Example("incident"),
		service.NewStringField("alias").Default("").Description("Tells apart two entries for one table; when empty, the name."),
		connection.QueryField("query").Default("").Example("active=true^priority<=2").
			Description(code(`An encoded query of up to 4000 bytes, as "Copy query" on a list's breadcrumb gives it, without ~ORDERBY~.`)),
		service.NewStringListField("fields").Default([]string{}).Example([]string{"number", "state", "caller_id.name"}).
			Description(code("The fields to fetch; when empty, all. The id, the cursor and ~sys_mod_count~ are always added. " +
				"The instance's cost is per value, so this is what makes reading faster.")),
		service.NewStringField("start_from").Default("beginning").Examples("now", "2026-01-31", "2026-01-31T08:00:00+01:00").
			Description(code("Where a table with no checkpoint starts: ~beginning~, ~now~, or a date or time, inclusive, and UTC unless it has an offset.")),
		service.NewStringField("cursor_field").Default(capture.DefaultCursorField).Examples("sys_created_on", "inc_sys_updated_on").
			Description(code("The date-time that moves when a row changes. Use ~sys_created_on~ for tables that are only inserted into, " +
				"such as logs; they are backfilled a day at a time, which suits rotated tables.")),
		service.NewStringField("id_field").Default(capture.DefaultIDField).Example("inc_sys_id").Advanced().
			Description("The field that identifies a row. A view needs a prefixed one, which may repeat across rows."),
		service.NewStringEnumField("display_value", "false", "true", "all").Default("false").
			Description(code("Stored values (~false~), labels and the user's time zone (~true~), or both (~all~). Labels are slower for the instance.")),
		service.NewStringAnnotatedEnumField("deletes", map[string]string{
			string(capture.DeletesOff):       "Deletes are not captured.",
			string(capture.DeletesEvent):     code(`The body is ~{"sys_id": "…"}~.`),
			string(capture.DeletesTombstone): code("The body is empty and ~kafka_tombstone_message~ is true."),
		}).Default(string(capture.DeletesOff)).
			Description(code("How to send deleted rows. It needs read access to ~sys_audit_delete~, and to ~sys_db_object~ for a table with subclasses.")),
		service.NewStringField("on_filter_exit").Default("").Examples("ignore", "delete").
			Description(code("What to do when a row changes and no longer matches ~query~: ~ignore~ leaves its last matching version " +
				"downstream, and ~delete~ sends a delete, possibly for a row that was never sent. Empty is ~ignore~, but it must be " +
				"stated when both ~query~ and ~deletes~ are set.")).
			LintRule(`root = if !["", "ignore", "delete"].contains(this.string().lowercase()) { ["must be ignore or delete"] }`),
		service.NewStringEnumField("on_query_change", string(capture.RefuseChange), string(capture.KeepPosition), string(capture.StartAgain)).
			Default(string(capture.RefuseChange)).Advanced().
			Description(code("What to do with a checkpoint made under another ~query~, ~name~, ~id_field~ or ~query_no_domain~. " +
				"~keep_position~ does not send older rows that now match; ~start_again~ goes back to ~start_from~.")),
		service.NewStringEnumField("on_bad_row", "fail", "skip").Default("fail").Advanced().
			Description(code("What to do with a row that comes without its id or its cursor field, is larger than ~max_response_bytes~, " +
				"or is not valid JSON: park the table, or leave the row out and count it." +
				" A row whose stamp is merely empty is delivered by the backfill.")),
		service.NewDurationField("full_refresh_interval").Default("0s").Example("24h").Advanced().
			Description("When above zero, the whole table is read again at this interval instead of being followed. For tables with no usable stamp."),
		service.NewBoolField("exclude_reference_link").Default(true).Advanced().
			Description(code("Send a reference as its sys_id rather than as ~{link, value}~.")),
		service.NewBoolField("query_no_domain").Default(false).Advanced().
			Description(code("Include rows outside the user's domains. It needs the role ~query_no_domain_table_api~.")),
		service.NewStringField("query_category").Default("").Advanced().
			Description("A query category, by which an instance can send the reads to a replica."),
		service.NewIntField("page_size").Optional().Advanced().Description("Overrides the input's, for this table."),
		service.NewDurationField("poll_interval").Optional().Advanced().Description("Overrides the input's, for this table."),
		schemaModeField().Optional().Advanced().Description("Overrides the input's, for this table."),
		service.NewStringMapField("types").Default(map[string]any{}).Advanced().Example(map[string]any{"u_cost": "decimal"}).
			Description(code("Types for ~schema_mode: typed~ that override the dictionary's, by field: ~" + strings.Join(shape.TypeNames(), "~, ~") + "~.")),
	}
}
