package tableapi

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// These bound what flattening can make of a message. No column's name, and no table, comes near them.
const maxFlattenDepth, maxFlattenedName, maxFlattenedFields = 16, 255, 10_000

// systemFields are the platform's to set.
var systemFields = map[string]bool{
	"sys_id": true, "sys_created_on": true, "sys_created_by": true, "sys_updated_on": true, "sys_updated_by": true,
	"sys_mod_count": true, "sys_domain_path": true, "sys_tags": true,
}

// field is a value in the form that the instance takes, which is always text.
type field struct {
	name, value string
	// journal fields append, so a repeat of the write would repeat the entry.
	journal bool
	// unechoed fields do not come back as they were sent even when they are stored.
	unechoed bool
	// defined is set when the dictionary has the field.
	defined bool
	// toResolve holds what stands for the records of a column that references lists. Their ids become the value.
	toResolve []string
}

// payload turns a body into fields.
type payload struct {
	conf *Config
	dict catalog.Definition // without Columns when it cannot be read
	body flat.Object

	fields []field
	seen   map[string]bool
	// unknown are fields that the table lacks, and unwritable ones that belong to another record or are a history.
	unknown, unwritable []string
	// dangling are references that are sent although they can point to no record.
	dangling    []string
	omittedNull bool
	flattened   int
}

// convert turns a body into the table's fields, which are not nil. It leaves in unknown only the names that are to be reported.
func convert(ctx context.Context, conf *Config, t *destination, b flat.Object) (p *payload, err error) {
	// The second round allows for a column that was added a moment ago.
	for _, maxAge := range []time.Duration{dictionaryLife, dictionaryRecheck} {
		p = &payload{conf: conf, body: b, fields: []field{}, seen: map[string]bool{}}
		if p.dict, err = t.dictionary(ctx, maxAge); err != nil {
			return nil, err
		}
		for _, name := range b.Names {
			if err := p.add(name, b.Values[name], 0); err != nil {
				return nil, invalid(err)
			}
		}
		if p.unknown == nil {
			break
		}
	}
	if p.unknown != nil && conf.OnUnknownField == UnknownFail {
		return nil, apply.Reject(apply.ClassUnknownField,
			"the table has no field %.300s; use column names, which are lower case, or set on_unknown_field", strings.Join(p.unknown, ", "))
	}
	if conf.OnUnknownField != UnknownReport {
		p.unknown = nil
	}
	if p.omittedNull && b.IsRow() {
		t.warnings.Once("null", "Rows for %s have null fields, which are left as they are; set on_null: clear if a field "+
			"that is emptied at the source should be emptied here", t.name)
	}
	for _, name := range p.dangling {
		t.warnings.Once("dangling "+name, "The reference %[1]s of %[2]s was given something other than a sys_id, and points to no record; "+
			"list it under references, as in %[1]s: name. Reports name it under unresolved_references", name, t.name)
	}
	return p, nil
}

func (p *payload) add(name string, raw jsontext.Value, depth int) error {
	column, defined := p.dict.Columns[name]
	certain := p.dict.Columns != nil && !p.dict.Partial
	sibling := !defined && p.isSibling(name)
	root, _, dotted := strings.Cut(name, ".")
	switch _, rootDefined := p.dict.Columns[root]; {
	case systemFields[name], sibling && (certain || p.body.IsRow()), isJournalList(name, column):
		return nil
	case dotted && (rootDefined || !certain):
		p.unwritable = append(p.unwritable, name)
		return nil
	}

	f := field{name: name, defined: defined, journal: isJournal(name, column)}
	f.unechoed = f.journal || sibling || strings.HasPrefix(column.Type, "password")
	displayed := p.conf.InputDisplayValue && !f.journal
	value := flat.Unwrap(raw, displayed)
	if label := name + "_display_value"; displayed && p.dict.Columns[label].Type == "" && p.body.Text(label) != "" {
		value = p.body.Values[label]
	}
	if value.Kind() == '{' && p.conf.OnNested == NestedFlatten {
		return p.flatten(name, value, depth)
	}
	if value.Kind() == 'n' && p.conf.OnNull == NullOmit {
		p.omittedNull = true
		return nil
	}
	if !defined && certain && p.conf.OnUnknownField != UnknownSend {
		p.unknown = append(p.unknown, name)
		return nil
	}

	var err error
	listed, isList := p.conf.References[name] != "", column.Type == "glide_list"
	if !listed || !isList || value.Kind() != '[' { // Names in a list may have commas, which ids may not.
		f.value, err = p.text(name, column.Type, value)
	}
	if listed && err == nil && (isList || !flat.IsNested(value)) {
		f.toResolve, err = referenceValues(name, value, isList)
		if len(f.toResolve) == 0 && !flat.IsNested(value) && f.value != flat.ClearChoice {
			f.value = "" // Spaces and commas name no record.
		}
	}
	if err != nil {
		return err
	}
	if !listed && !displayed && dangles(column, f.value) {
		p.dangling = append(p.dangling, name)
	}
	// An amount that names its currency comes back in the user's.
	f.unechoed = f.unechoed || ((column.Type == "currency" || column.Type == "price") && strings.Contains(f.value, ";"))
	switch {
	case f.journal && strings.TrimSpace(f.value) == "":
	case f.journal && p.body.IsRow() && startsAsHistory.MatchString(f.value):
		p.unwritable = append(p.unwritable, name)
	case p.seen[name]:
		return fmt.Errorf("flattening gives the field %.80q twice; rename one in a mapping", name)
	default:
		p.fields, p.seen[name] = append(p.fields, f), true
	}
	return nil
}

// isSibling reports whether the name is one that the table input's flat layouts put beside a field.
func (p *payload) isSibling(name string) bool {
	name = strings.TrimRight(name, "_") // which the input adds when a real column has the name
	for _, suffix := range []string{"_display_value", "_link"} {
		if base, ok := strings.CutSuffix(name, suffix); ok && p.body.Has(base) {
			return true
		}
	}
	return false
}

func isJournal(name string, column catalog.Column) bool {
	return strings.HasPrefix(column.Type, "journal") || (column.Type == "" && (name == "comments" || name == "work_notes"))
}

// isJournalList reports whether the field only shows other journals.
func isJournalList(name string, column catalog.Column) bool {
	return column.Type == "journal_list" || (column.Type == "" && name == "comments_and_work_notes")
}

func (p *payload) flatten(name string, object jsontext.Value, depth int) error {
	if depth == maxFlattenDepth {
		return fmt.Errorf("the field %.80q is nested more than %d deep; flatten it in a mapping", name, maxFlattenDepth)
	}
	for child, value := range servicenow.Members(object) {
		p.flattened++
		switch {
		case len(name)+len("_")+len(child) > maxFlattenedName:
			return fmt.Errorf("flattening %.80q gives a name of over %d bytes, which no column has; reshape it in a mapping", name, maxFlattenedName)
		case p.flattened > maxFlattenedFields:
			return fmt.Errorf("flattening %.80q gives over %d fields; pick those to write in a mapping", name, maxFlattenedFields)
		}
		if err := p.add(name+"_"+child, value, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (p *payload) text(name, columnType string, value jsontext.Value) (string, error) {
	if columnType == "" {
		columnType = flat.GuessType(name, value, p.body)
	}
	switch kind := value.Kind(); {
	case kind == 'n' && p.conf.OnNull == NullReject:
		return "", fmt.Errorf("the field %.80q is null; give it a value, or set on_null to omit or clear", name)
	case !flat.IsNested(value):
		return flat.Stored(name, columnType, value)
	case kind == '[' && columnType == "glide_list":
		return flat.JoinList(name, value)
	case p.conf.OnNested == NestedStringify:
		compact := value.Clone()
		err := compact.Compact()
		return string(compact), err
	default:
		return "", fmt.Errorf("the field %.80q holds an object or a list, and a column holds one value; reshape it in a mapping, "+
			"or set on_nested (flatten is for objects only)", name)
	}
}

// encode gives a request's body. id is left out when empty.
func encode(id string, fields []field) []byte {
	var body flat.Fields
	if id != "" {
		body = append(body, flat.Field{Name: "sys_id", Value: id})
	}
	for _, f := range fields {
		body = append(body, flat.Field{Name: f.name, Value: f.value})
	}
	return body.Encode()
}
