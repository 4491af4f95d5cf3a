package tableinput

import (
	"errors"
	"fmt"
)

var errFilterExitUnstated = errors.New("it must be stated when both query and deletes are set: `delete` keeps the topic a true copy of " +
	"the filtered table, and `ignore` leaves a row's last matching version in it")

// lintRule repeats Parse's checks across fields, for `lint` and for hosts that lint without starting the input. It must
// refuse nothing that Parse accepts, since a pipeline with a lint error does not run; hence the queries that filter nothing.
// To Bloblang, an unset is of an unknown type.
var lintRule = fmt.Sprintf(`
map stated {
  root = if this.type() == "object" { this.filter(field -> field.value.type() != "unknown") } else { {} }
}
let defaults = this.table_defaults.apply("stated")
let tables = this.tables.or([])
let entries = $tables.map_each(table -> $defaults.assign(table.apply("stated"))).catch([])
root = if $tables == [] {
  ["tables is empty: add an entry such as `+"`- name: incident`"+`"]
} else if $tables.type() == "array" {
  $entries.enumerated().filter(entry -> !entry.value.query.or("").string().re_match("^[\\s\\pZ\\x{feff}^]*(EQ)?(\\^EQ)?[\\s\\pZ^]*$") &&
    ["event", "tombstone"].contains(entry.value.deletes.or("").string().trim().lowercase()) &&
    entry.value.on_filter_exit.or("") == ""
  ).map_each(entry -> "tables[%%v] (%%v): on_filter_exit: %%v".format(entry.index, entry.value.name, %q))
}`, errFilterExitUnstated)
