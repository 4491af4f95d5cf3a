package cmdbapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply/flat"
)

// The limits of a call, and so of a message. maxItems is ServiceNow's own advice.
const (
	maxItems = 500
	maxBytes = 4 << 20
)

const (
	shapes   = `a message is one item, {"className": …, "values": {…}}, or a payload, {"items": […], "relations": […]}`
	bothEnds = "both ends must be in the same message"
)

var (
	className = regexp.MustCompile(`^[a-z][a-z0-9_]{0,79}$`)
	// systemFields are the instance's to set.
	systemFields = []string{"sys_class_name", "sys_created_by", "sys_created_on", "sys_mod_count", "sys_updated_by", "sys_updated_on"}
)

// reading makes one message fit to send.
type reading struct {
	payload
	dataSource string
	dropped    []string
	// owners holds the index of the item that has each internal_id, on itself or on a row under it.
	owners map[text]int
}

// readMessage also returns the fields that it left out.
func readMessage(body []byte, dataSource string) (_ payload, dropped []string, err error) {
	if len(body) > maxBytes {
		return payload{}, nil, fmt.Errorf("the message is %d bytes long, and the limit is 4 MiB; split it", len(body))
	}
	r := &reading{dataSource: dataSource, owners: map[text]int{}}
	if err := r.decode(body); err != nil {
		return payload{}, nil, err
	}
	for i := range r.Items {
		for _, row := range r.Items[i].rows() {
			if err := r.readRow(row, i); err != nil {
				return payload{}, nil, fmt.Errorf("item %d: %w", i, err)
			}
		}
	}
	for i := range r.Relations {
		if err := r.readRelation(&r.Relations[i]); err != nil {
			return payload{}, nil, fmt.Errorf("relation %d: %w", i, err)
		}
	}
	if err := r.readReferences(); err != nil {
		return payload{}, nil, err
	}
	slices.Sort(r.dropped)
	return r.payload, slices.Compact(r.dropped), nil
}

// decode refuses a member that it does not know, since a misspelt "relations" would otherwise be lost without a word.
func (r *reading) decode(body []byte) error {
	object, err := flat.Parse(body)
	if err != nil {
		return err
	}
	body = body[slices.Index(body, '{'):] // after any byte order mark
	switch {
	case object.Has("items"):
		err = json.Unmarshal(body, &r.payload, json.RejectUnknownMembers(true))
	case object.Has("className"):
		r.Items = make([]item, 1)
		err = json.Unmarshal(body, &r.Items[0], json.RejectUnknownMembers(true))
	default:
		return errors.New("the message has neither className nor items; " + shapes)
	}
	problem, isMisshapen := errors.AsType[*json.SemanticError](err)
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("the API has no member %.200q; %s", problem.JSONPointer, shapes)
	case isMisshapen:
		return fmt.Errorf("%.200q must be %s; convert it in a mapping", problem.JSONPointer, jsonKind(problem.GoType))
	case err != nil:
		return fmt.Errorf("the message is not valid JSON: %.200s", err.Error())
	case len(r.Items) == 0:
		return errors.New("the payload has no items; drop such messages with a mapping")
	case len(r.Items) > maxItems:
		return fmt.Errorf("the payload has %d items, and the limit is %d; split it, with both ends of each relation in one message",
			len(r.Items), maxItems)
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Int:
		return "a whole number"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

func (r *reading) readRow(row *row, owner int) error {
	if !className.MatchString(row.Class) {
		return fmt.Errorf("className %.80q is not a table's name, such as cmdb_ci_linux_server", row.Class)
	}
	if _, taken := r.owners[row.ID]; taken {
		return fmt.Errorf("the internal_id %.80q is used twice; give each item its own", row.ID)
	}
	if row.ID != "" {
		r.owners[row.ID] = owner
	}
	if row.Source != (source{}) {
		row.Source.Name = cmp.Or(row.Source.Name, r.dataSource) // Without it the native key would identify nothing.
	}
	if instant, isISO := flat.ParseInstant(row.Source.Recency, time.UTC); isISO {
		row.Source.Recency = instant.UTC().Format(time.DateTime)
	}
	return cmp.Or(r.spellAsText(row.Values), r.spellAsText(row.DisplayValues))
}

// spellAsText leaves out nulls, so that their fields stay as they are.
func (r *reading) spellAsText(v values) error {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		value := flat.Unwrap(v[name], false)
		switch {
		case value.Kind() == 'n':
			delete(v, name)
		case slices.Contains(systemFields, name):
			delete(v, name)
			r.dropped = append(r.dropped, name)
		case flat.IsNested(value):
			return fmt.Errorf("the value of %.80q is an object or a list; make it text in a mapping, as with format_json() or join()", name)
		default:
			stored, err := flat.Stored(name, flat.GuessType(name, value, flat.Object{}), value)
			if err != nil {
				return err
			}
			v[name], _ = jsontext.AppendQuote(nil, stored) // It came from valid JSON.
		}
	}
	return nil
}

// readRelation turns ids into indices.
func (r *reading) readRelation(rel *relation) (err error) {
	if strings.TrimSpace(rel.Type) == "" {
		return errors.New(`it has no type, such as "Runs on::Runs"`)
	}
	if rel.Parent, err = r.end("parent", rel.Parent, rel.ParentID); err != nil {
		return err
	}
	rel.Child, err = r.end("child", rel.Child, rel.ChildID)
	rel.ParentID, rel.ChildID = "", ""
	return err
}

func (r *reading) end(name string, index *int, id text) (*int, error) {
	owner, known := r.owners[id]
	switch {
	case index == nil && known && r.Items[owner].ID == id:
		return &owner, nil
	case index == nil && known:
		return nil, fmt.Errorf("its %s_id %.80q is that of a lookup or related row; make that row an item of its own", name, id)
	case index == nil:
		return nil, fmt.Errorf("it has no %s, and no item has its %[1]s_id %.80q as internal_id; %s", name, id, bothEnds)
	case *index < 0 || *index >= len(r.Items):
		return nil, fmt.Errorf("its %s is item %d, and the items are 0 to %d; %s", name, *index, len(r.Items)-1, bothEnds)
	}
	return index, nil
}

// readReferences also removes the ids that no reference needs, since they would make equal items differ.
func (r *reading) readReferences() error {
	needed := map[text]bool{}
	for i, ref := range r.References {
		for _, id := range []text{ref.From, ref.To} {
			if _, known := r.owners[id]; !known {
				return fmt.Errorf("referenceItems %d: no item has the internal_id %.80q; %s", i, id, bothEnds)
			}
			needed[id] = true
		}
		if ref.Field == "" {
			return fmt.Errorf("referenceItems %d: it has no referenceField", i)
		}
	}
	for i := range r.Items {
		for _, row := range r.Items[i].rows() {
			if !needed[row.ID] {
				row.ID = ""
			}
		}
	}
	return nil
}
