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
| ~servicenow_class~ | With ~subclass_fields~, the row's own class, also on a delete |
| ~servicenow_instance~ | The instance's host |
| ~servicenow_updated_on~ | The value of ~cursor_field~ (UTC), or the time of the delete; absent when empty |
| ~servicenow_updated_ms~ | The same in Unix milliseconds, as an integer |
| ~servicenow_mod_count~ | The row's ~sys_mod_count~, as an integer; absent when it has none |
| ~servicenow_resend_id~ | The id of the [resend](../repairs.md) that sent it; absent on other messages |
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
			tableDefaultsField(),
			service.NewStringField("checkpoint_cache").
				Description(code("The label of the cache resource that keeps each table's position. It must be durable: ~bolt~, ~redpanda~ or ~redis~.")),
			service.NewStringField("checkpoint_key").Default(capture.DefaultCheckpointKey).
				Description("The start of every checkpoint's key, which goes on with the instance, the alias and the cursor field. "+
					"Give each pipeline that reads the same table through one cache its own."),
			service.NewDurationField("poll_interval").Default(capture.DefaultPollInterval.String()).
				Description("The time between polls of a table. An idle table costs about one request a poll. Stamps are whole "+
					"seconds, so values below 1s act as 1s."),
			service.NewStringField("max_poll_interval").Default("").Example("5m").
				Description(code("When set, each poll that finds nothing doubles a table's interval, up to this, and a change brings back "+
					"~poll_interval~. It leaves alone tables whose ~priority~ is ~high~. ~requests_per_hour~ can slow a table further.")),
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
