package fake

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
)

// TransformMap copies each new row of a staging table into a target table.
type TransformMap struct {
	Name, Staging, Target string
	Fields                map[string]string // the target's column for each staging column
	Coalesce              []string          // staging columns that find the record to update; with none, every row is an insert
	// OnBefore runs with the instance locked, so it must not call it.
	OnBefore func(source Row) Script
}

// Script is what an onBefore script makes of a row. The zero value lets it through.
type Script struct {
	Ignore bool
	Error  string
}

// imports is the state of the Import Set API.
type imports struct {
	maps    []TransformMap
	results map[string][]importEntry // by staging row
}

// importEntry is what one map did with one row.
type importEntry struct {
	Map           string `json:"transform_map"`
	Table         string `json:"table,omitempty"`
	DisplayName   string `json:"display_name,omitempty"`
	DisplayValue  string `json:"display_value,omitempty"`
	Link          string `json:"record_link,omitempty"`
	Status        string `json:"status"`
	SysID         string `json:"sys_id,omitempty"`
	StatusMessage string `json:"status_message,omitempty"`
	ErrorMessage  string `json:"error_message,omitempty"`

	failed bool // unlike a row that only reads as an error
}

const maxStagingRowBytes = 8126

// AddTransformMap adds a map, which runs after those that its staging table already has.
func (in *Instance) AddTransformMap(m TransformMap) {
	defer in.lock()()
	for source, target := range m.Fields {
		in.mustTable(m.Staging).mustColumn(source)
		in.mustTable(m.Target).mustColumn(target)
	}
	in.imports.maps = append(in.imports.maps, m)
}

// transform runs the maps on a staging row that is not committed yet, and notes the result in it.
func (in *Instance) transform(row *Record, req *Request) (entries []importEntry) {
	for _, m := range in.imports.maps {
		if m.Staging == row.class.Name {
			entries = append(entries, in.transformBy(m, row, req))
		}
	}
	if entries == nil {
		entries = []importEntry{importError("No transform entry or scripts are defined; Target record not found")}
	}
	shown := entries[0]
	if in.settings.Imports.LastMapInRow {
		shown = entries[len(entries)-1]
	}
	if in.imports.results == nil {
		in.imports.results = map[string][]importEntry{}
	}
	row.setAll(Row{
		"sys_import_set": stableID("sys_import_set", importSet), "sys_import_row": strconv.Itoa(len(in.imports.results)),
		"sys_import_state": shown.Status, "sys_import_state_comment": cmp.Or(shown.StatusMessage, shown.ErrorMessage),
		"sys_target_table": shown.Table, "sys_target_sys_id": shown.SysID, "sys_transform_map": stableID("sys_transform_map", shown.Map),
	})
	in.imports.results[row.id] = entries
	return entries
}

func importError(message string) importEntry {
	return importEntry{Status: "error", ErrorMessage: message, failed: true}
}

func (in *Instance) transformBy(m TransformMap, row *Record, req *Request) (entry importEntry) {
	const ignored = "Row transform ignored by onBefore script"
	var script Script
	if m.OnBefore != nil {
		script = m.OnBefore(row.Row())
	}
	size := 0
	for _, c := range row.own {
		size += len(c.value)
	}
	switch {
	case size > maxStagingRowBytes:
		entry = importEntry{Status: "skipped"}
	case script.Error != "":
		entry = importError(script.Error)
	case script.Ignore && in.settings.Imports.IgnoredAsError && in.settings.Imports.JoinedWords:
		entry = importEntry{Status: "error", ErrorMessage: ignored + "; Target record not found"}
	case script.Ignore && in.settings.Imports.IgnoredAsError:
		entry = importEntry{Status: "error", StatusMessage: ignored, ErrorMessage: "Target record not found"}
	case script.Ignore:
		entry = importEntry{Status: "ignored", StatusMessage: ignored}
	case slices.ContainsFunc(m.Coalesce, func(name string) bool { return row.Get(name) == "" }):
		entry = importEntry{Status: "skipped", StatusMessage: "Unable to resolve target record, coalesce values not present"}
	default:
		entry = in.writeTarget(m, row, req)
	}
	if entry.Status != "error" || !in.settings.Imports.BareErrors {
		entry.Map, entry.Table = m.Name, m.Target
	}
	return entry
}

func (in *Instance) writeTarget(m TransformMap, row *Record, req *Request) importEntry {
	t, values := in.mustTable(m.Target), Row{}
	for source, target := range m.Fields {
		value, ok := row.Get(source), true
		if row.class.byName[source].kind != kindDateTime { // which has been through the user's zone already
			value, ok = in.importedForm(t.byName[target], value)
		}
		if ok && value != "" {
			values[target] = value
		}
	}
	before, operation, status := in.coalesce(m, values), operationInsert, "inserted"
	var after *Record
	if before == nil {
		after = in.newRecord(t, values, in.newChange(nil))
	} else {
		after, operation, status = nextVersion(before, values, in.newChange(nil)), operationUpdate, "updated"
	}
	if refused := t.applyRules(operation, after, values); refused != nil {
		var envelope struct {
			Error struct {
				Detail string `json:"detail"`
			} `json:"error"`
		}
		_ = json.Unmarshal(refused.body, &envelope) // We made it.
		return importError(envelope.Error.Detail)
	}
	entry := importEntry{
		Status: status, SysID: after.id, DisplayName: "name", DisplayValue: after.displayValue(),
		Link: req.origin + "/api/now/table/" + t.Name + "/" + after.id,
	}
	if t.byName["number"] != nil {
		entry.DisplayName = "number"
	}
	unchanged := before != nil
	for name := range values {
		unchanged = unchanged && before.Get(name) == after.Get(name)
	}
	if unchanged {
		entry.Status, entry.StatusMessage = "ignored", "No field values changed"
		return entry
	}
	in.commit(transaction{before: before, after: after}, 0)
	in.logWrite(Write{Seq: req.Seq, Operation: operation, Table: t.Name, ID: after.id, Values: values})
	return entry
}

// coalesce returns the first record that has the map's coalesce values, in any letter case, or nil.
func (in *Instance) coalesce(m TransformMap, values Row) (found *Record) {
	if len(m.Coalesce) == 0 {
		return nil
	}
	t, first := in.mustTable(m.Target), m.Fields[m.Coalesce[0]]
	t.eachEqual(t.byName[first], values[first], func(r *Record) {
		differs := func(source string) bool {
			return in.collation.compare(r.Get(m.Fields[source]), values[m.Fields[source]]) != 0
		}
		if found == nil && !slices.ContainsFunc(m.Coalesce, differs) {
			found = r
		}
	})
	return found
}
