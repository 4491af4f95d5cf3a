// Package scan reads rows of one table and trusts no answer.
//
// A Read describes some rows, and a Source fetches and checks pages of them. A Cursor goes from page to page until the
// end is proven, which a short or empty page never does. A Prober shows beforehand that the instance compares ids and
// stamps as all this assumes. Every request waits out outages, so an error from here needs a person.
package scan

import (
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// MaxPageSize is the instance's own default limit.
const MaxPageSize = 10_000

// Table says how to read one table or view.
type Table struct {
	Name                 string
	IDField, CursorField string
	Filter               servicenow.Filter
	// Fields are those that a whole row has besides its keys; none means all.
	Fields []string
	// ExtraKeys must be readable too, and follow the id, the stamp and the mod count in each Record's Keys.
	ExtraKeys []string
	// ByClass takes whole rows from the tables of their own classes. Its last key is then the class.
	ByClass bool
	// NeedsNoStamp is for a table that is only ever read whole.
	NeedsNoStamp                            bool
	DisplayValues, ReferenceLinks, NoDomain bool
	Category                                string
	PageSize                                int
	SkipBadRows                             bool
}

// The places in a Record's Keys.
const (
	idKey = iota
	stampKey
	modCountKey
	FirstExtraKey
)

// ModField is the field that counts a row's updates. In a view it has the cursor's prefix.
func (t Table) ModField() string { return prefixOf(t.CursorField) + "sys_mod_count" }

// IsInsertOnly reports whether the table is followed by its rows' creation, as a log is.
func (t Table) IsInsertOnly() bool { return strings.HasSuffix(t.CursorField, "sys_created_on") }

// RepeatsIDs reports whether one id can stand on several rows, as in a view with a one-to-many join.
func (t Table) RepeatsIDs() bool { return t.IDField != "sys_id" }

// StampsAnotherTable reports whether the id and the stamp belong to different tables of a view. Rows that share the id
// are then different rows, not versions of one.
func (t Table) StampsAnotherTable() bool {
	return t.RepeatsIDs() && prefixOf(t.IDField) != prefixOf(t.CursorField)
}

// RequestedFields is empty when all fields are wanted.
func (t Table) RequestedFields() []string {
	if len(t.Fields) == 0 {
		return nil
	}
	return unique(slices.Concat(t.Fields, t.keys()))
}

func (t Table) keys() []string {
	keys := append([]string{t.IDField, t.CursorField, t.ModField()}, t.ExtraKeys...)
	if t.ByClass {
		return append(keys, classField)
	}
	return keys
}

func prefixOf(field string) string { return field[:max(0, strings.LastIndex(field, "sys_"))] }

// unique drops repeats and keeps the order.
func unique(items []string) []string {
	seen := make(map[string]bool, len(items))
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
