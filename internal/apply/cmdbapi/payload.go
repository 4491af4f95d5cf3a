package cmdbapi

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// payload is the body of a request. Once readMessage has returned it, its values are all strings and its relations go by index.
type payload struct {
	Items      []item      `json:"items"`
	Relations  []relation  `json:"relations,omitempty"`
	References []reference `json:"referenceItems,omitempty"`
}

// row is an item's own record, or one of its lookup or related rows.
type row struct {
	Class         string `json:"className"`
	ID            text   `json:"internal_id,omitempty"`
	Values        values `json:"values"`
	DisplayValues values `json:"display_values,omitempty"`
	Source        source `json:"sys_object_source_info,omitzero"`
}

type values map[string]jsontext.Value

type item struct {
	row
	Lookup   []row           `json:"lookup,omitempty"`
	Related  []row           `json:"related,omitempty"`
	Settings map[string]bool `json:"settings,omitempty"`
}

type source struct {
	Name      string `json:"source_name,omitempty"`
	Feed      string `json:"source_feed,omitempty"`
	NativeKey text   `json:"source_native_key,omitempty"`
	Recency   string `json:"source_recency_timestamp,omitempty"`
}

type relation struct {
	Parent   *int   `json:"parent,omitzero"`
	Child    *int   `json:"child,omitzero"`
	ParentID text   `json:"parent_id,omitempty"`
	ChildID  text   `json:"child_id,omitempty"`
	Type     string `json:"type"`
	Source   source `json:"sys_rel_source_info,omitzero"`
}

// reference points a field of one row at another. Both go by internal_id.
type reference struct {
	To    text   `json:"referenced"`
	From  text   `json:"referencedBy"`
	Field string `json:"referenceField"`
}

// text is an id, which a message may give as a number.
type text string

func (t *text) UnmarshalJSON(value []byte) error {
	if flat.IsNested(value) {
		return errors.New("an id must be text or a number")
	}
	*t = text(servicenow.StoredValue(value))
	return nil
}

func (v values) text(name string) string {
	if v[name] == nil {
		return ""
	}
	return servicenow.StoredValue(v[name])
}

// rows returns the item's own row, and then those under it.
func (it *item) rows() []*row {
	rows := []*row{&it.row}
	for _, list := range [][]row{it.Lookup, it.Related} {
		for i := range list {
			rows = append(rows, &list[i])
		}
	}
	return rows
}

// clone returns an item whose rows can be changed, but for their values.
func (it item) clone() item {
	it.Lookup, it.Related = slices.Clone(it.Lookup), slices.Clone(it.Related)
	return it
}

// encode gives the same bytes for equal values.
func encode[T payload | item | relation | share](value T) []byte {
	encoded, _ := json.Marshal(value, json.Deterministic(true)) // All its text has been decoded from valid JSON.
	return encoded
}
