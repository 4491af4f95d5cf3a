package capture

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

var notKeySafe = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// CheckpointKeyOf returns the cache key of a table's checkpoint.
func (c *Config) CheckpointKeyOf(table *TableConfig) string {
	cursor := table.CursorField
	if table.FullRefresh > 0 {
		cursor = "full-refresh"
	}
	return c.keyPrefix() + table.Alias + "." + cursor
}

func (c *Config) keyPrefix() string {
	return c.CheckpointKey + "." + notKeySafe.ReplaceAllString(c.Client.Host(), "_") + "."
}

// InboxKey returns the cache key of the requests for all of the tables.
func (c *Config) InboxKey() string { return c.keyPrefix() + "requests" }

// NewCheckpoint returns the checkpoint of a table that starts at from, given the instance's time.
func (c *Config) NewCheckpoint(table *TableConfig, from Start, now servicenow.Stamp) checkpoint.Checkpoint {
	start, cut := from.stamp(now), now-servicenow.Seconds(c.LateCommitWindow)
	if table.FullRefresh > 0 {
		start, cut = servicenow.Beginning, now
	}
	tail := checkpoint.TrackFrom(max(start, cut))
	fresh := checkpoint.Checkpoint{Scope: table.Scope(), Shape: table.shapeSummary(), Rows: tail}
	if start < cut {
		fresh.Backfill = &checkpoint.Snapshot{Selection: checkpoint.Selection{From: start, Cut: cut}}
	}
	if table.Deletes != DeletesOff {
		fresh.Deletes = &tail
	}
	return fresh
}

// Scope is the same for queries that differ only in the order of their terms.
func (t *TableConfig) Scope() checkpoint.Scope {
	return checkpoint.Scope{Table: t.Name, IDField: t.IDField, Query: t.Filter.Canonical(), NoDomain: t.NoDomain}
}

func (t *TableConfig) shapeSummary() string {
	summary := fmt.Sprintf("fields [%s], display_value %s, exclude_reference_link %t, schema_mode %s",
		strings.Join(slices.Sorted(slices.Values(t.Fields)), ","), t.Display, !t.ReferenceLinks, t.SchemaMode)
	if t.SubclassFields {
		summary += ", subclass_fields true"
	}
	return summary
}

// resume reconciles a stored checkpoint with the one that the configuration would start from.
func resume(stored, fresh checkpoint.Checkpoint, table *TableConfig, monitor *health.Monitor) (checkpoint.Checkpoint, error) {
	if stored.Scope != fresh.Scope {
		change := fmt.Sprintf("the checkpoint was made for %v, and the configuration now has %v", stored.Scope, fresh.Scope)
		switch table.OnQueryChange {
		case StartAgain:
			monitor.Reportf(health.Warning, "%s; starting again", change)
			warnOfLeftRows(table, monitor)
			fresh.Owner, fresh.Departures = stored.Owner, stored.Departures.From(stored.Rows.Settled)
			return fresh, nil
		case KeepPosition:
			monitor.Reportf(health.Warning, "%s; keeping the position, so older rows that now match are not sent", change)
			warnOfLeftRows(table, monitor)
		default:
			refusal := fmt.Errorf("%s. To keep the position, so that the new query applies to changes from here on, set "+
				"on_query_change: keep_position (or run `snconnect checkpoint reset --accept-filter`). To start again from "+
				"start_from, set on_query_change: start_again (or run `snconnect checkpoint reset --to beginning`)", change)
			return fresh, health.Quoting(refusal, stored.Scope.Query, fresh.Scope.Query)
		}
	}
	if stored.Shape != fresh.Shape {
		monitor.Reportf(health.Warning, "rows already sent keep their old shape (%s) until they change; new ones have %s",
			stored.Shape, fresh.Shape)
	}
	stored.Scope, stored.Shape = fresh.Scope, fresh.Shape
	if stored.Deletes == nil && fresh.Deletes != nil {
		stored.Deletes = new(checkpoint.TrackFrom(stored.Rows.Settled))
		monitor.Reportf(health.Info, "deletes are captured from %v; `snconnect verify --repair` finds earlier ones", stored.Rows.Settled)
	}
	if stored.Backfill != nil {
		monitor.Reportf(health.Info, "resuming the backfill after %d rows", stored.Backfill.Rows)
	} else {
		monitor.Reportf(health.Info, "resuming from %v", stored.Rows.Position.Stamp)
	}
	return stored, nil
}

// warnOfLeftRows is for those who expect the output to hold exactly the matching rows. An exit is seen only when a row changes.
func warnOfLeftRows(table *TableConfig, monitor *health.Monitor) {
	if table.DeleteOnFilterExit {
		monitor.Reportf(health.Warning, "rows that were sent for the old query and do not match the new one get no delete; "+
			"run `snconnect verify --repair` to remove them")
	}
}
