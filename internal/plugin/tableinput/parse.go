package tableinput

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/coordination"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Input is the parsed config, less the connection. The caller sets Reader's Client, Cache and Log.
type Input struct {
	// Reader has every table, whichever process reads it.
	Reader     capture.Config
	CacheLabel string
	Shard      Shard
	// Coordination is nil unless it is configured.
	Coordination *coordination.Config
}

var schemaModes = []shape.Mode{shape.Raw, shape.Strings, shape.Typed}

// Parse reads and checks everything but the connection fields.
func Parse(conf *service.ParsedConfig) (Input, error) {
	read := configread.New(conf)
	input := Input{
		CacheLabel: read.String("checkpoint_cache"),
		Reader: capture.Config{
			CheckpointKey:       read.String("checkpoint_key"),
			BackfillParallelism: read.IntAtLeast(1, "backfill_parallelism"),
			LateCommitWindow:    read.Duration("late_commit_window"),
			MaxRemembered:       read.IntAtLeast(1, "max_remembered_rows"),
			StopWhenCaughtUp:    read.Bool("stop_when_caught_up"),
		},
	}
	input.Shard = readShard(read)
	input.Coordination = readCoordination(conf, read, &input)
	var inherited capture.TableConfig
	readInheritable(read, &inherited)
	input.Reader.MaxPollInterval = readMaxPollInterval(read, inherited.PollInterval)
	entries := configread.Field(read, (*service.ParsedConfig).FieldObjectList, "tables")
	if err := read.Err(); err != nil {
		return Input{}, err
	}
	defaults := conf.Namespace(tableDefaults)
	if err := applyDefaults(defaults, entries); err != nil {
		return Input{}, err
	}
	if _, err := parseTable(configread.New(defaults), inherited); err != nil && !errors.Is(err, errFilterExitUnstated) {
		return Input{}, fmt.Errorf("%s: %w", tableDefaults, err)
	}
	for i, entry := range entries {
		table, err := parseTable(configread.New(entry), inherited)
		if err != nil {
			return Input{}, fmt.Errorf("tables[%d] (%s): %w", i, table.Name, err)
		}
		input.Reader.Tables = append(input.Reader.Tables, table)
	}
	return input, input.Reader.Normalize()
}

func readMaxPollInterval(read *configread.Reader, pollInterval time.Duration) time.Duration {
	const field = "max_poll_interval"
	if strings.TrimSpace(read.String(field)) == "" {
		return 0
	}
	longest := read.Duration(field)
	if longest > 0 && longest < pollInterval {
		read.Check(fmt.Errorf("%v is less than poll_interval (%v); raise it, or leave it empty", longest, pollInterval), field)
	}
	return longest
}

// readInheritable reads the fields that both the input and a table have.
func readInheritable(read *configread.Reader, table *capture.TableConfig) {
	if read.Has("page_size") {
		table.PageSize = read.IntAtLeast(1, "page_size")
	}
	if read.Has("poll_interval") {
		table.PollInterval = read.PositiveDuration("poll_interval")
	}
	if read.Has("schema_mode") {
		table.SchemaMode = configread.Enum(read, schemaModes, "schema_mode")
	}
}

func parseTable(read *configread.Reader, table capture.TableConfig) (capture.TableConfig, error) {
	readInheritable(read, &table)
	table.Name = strings.TrimSpace(read.String("name"))
	table.Alias = strings.TrimSpace(read.String("alias"))
	table.CursorField = read.String("cursor_field")
	table.IDField = read.String("id_field")
	table.Display = configread.Enum(read, []shape.Display{shape.DisplayFalse, shape.DisplayTrue, shape.DisplayAll}, "display_value")
	table.Deletes = configread.Enum(read, []capture.Deletes{capture.DeletesOff, capture.DeletesEvent, capture.DeletesTombstone}, "deletes")
	table.OnQueryChange = configread.Enum(read, []capture.QueryChange{capture.RefuseChange, capture.KeepPosition, capture.StartAgain}, "on_query_change")
	table.Priority = configread.Enum(read, []servicenow.Rank{servicenow.RankHigh, servicenow.RankNormal, servicenow.RankLow}, "priority")
	table.SkipBadRows = configread.Enum(read, []string{"fail", "skip"}, "on_bad_row") == "skip"
	table.FullRefresh = read.Duration("full_refresh_interval")
	table.ReferenceLinks = !read.Bool("exclude_reference_link")
	table.SubclassFields = read.Bool("subclass_fields")
	table.NoDomain = read.Bool("query_no_domain")
	table.Category = read.String("query_category")
	table.FieldTypes = configread.Field(read, (*service.ParsedConfig).FieldStringMap, "types")
	// An item may hold commas, so that one environment variable can give the whole list.
	for _, item := range read.Strings("fields") {
		table.Fields = append(table.Fields, strings.Fields(strings.ReplaceAll(item, ",", " "))...)
	}

	var err error
	table.Filter, err = servicenow.ParseFilter(read.String("query"))
	read.Check(err, "query")
	table.Start, err = capture.ParseStart(read.String("start_from"))
	read.Check(err, "start_from")

	switch {
	case read.String("on_filter_exit") != "":
		table.DeleteOnFilterExit = configread.Enum(read, []string{"ignore", "delete"}, "on_filter_exit") == "delete"
	case !table.Filter.IsZero() && table.Deletes != capture.DeletesOff:
		read.Check(errFilterExitUnstated, "on_filter_exit")
	}
	return table, read.Err()
}
