package importapi

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// row is a message in the staging table's terms.
type row struct {
	fields flat.Fields
	// dropped names the fields that the table will not hold.
	dropped []string
	dict    catalog.Definition // without Columns when it cannot be read
	// zone is that of its date-times, and nil if it has none.
	zone *time.Location
}

// contentOf is the same for messages that give the same values, however they are laid out, apart from those of dropped fields.
func contentOf(object flat.Object, dropped []string) string {
	var parts []string
	kept := maps.Clone(object.Values)
	for _, name := range dropped {
		delete(kept, name)
	}
	for _, name := range slices.Sorted(maps.Keys(kept)) {
		if text := object.Text(name); text != "" && !isPlatforms(name) {
			parts = append(parts, name, text)
		}
	}
	return apply.Digest(parts...)
}

// isPlatforms reports whether a field is the instance's to set, as the row's id and its import state are.
func isPlatforms(name string) bool { return strings.HasPrefix(name, "sys_") }

func (t *Target) convert(ctx context.Context, object flat.Object) (r row, err error) {
	lacks := func(name string) bool {
		_, defined := r.dict.Columns[name]
		return !defined && r.dict.Columns != nil && !r.dict.Partial && !isPlatforms(name)
	}
	// The second round allows for a column that was added a moment ago.
	for _, maxAge := range []time.Duration{dictionaryLife, dictionaryRecheck} {
		if r.dict, err = t.staging.dictionary(ctx, maxAge); err != nil {
			return r, apply.Outage(err)
		}
		if r.dict.Columns != nil && !slices.ContainsFunc(object.Names, lacks) {
			break
		}
	}
	var unknown []string
	for _, name := range object.Names {
		switch {
		case object.Values[name].Kind() == 'n':
		case isPlatforms(name):
			r.dropped = append(r.dropped, name)
		case lacks(name):
			r.dropped, unknown = append(r.dropped, name), append(unknown, name)
		default:
			if err := t.addField(ctx, &r, name, object); err != nil {
				return r, err
			}
		}
	}
	switch {
	case r.fields != nil:
		return r, nil
	case unknown != nil:
		return r, apply.Reject(apply.ClassUnknownField, "the staging table has none of the fields %.300s; use its column names, "+
			"which are lower case and mostly begin with u_", strings.Join(unknown, ", "))
	}
	return r, apply.Reject(apply.ClassInvalid, "the message has no field to import, and would make a blank row")
}

func (t *Target) addField(ctx context.Context, r *row, name string, object flat.Object) (err error) {
	value, columnType := flat.Unwrap(object.Values[name], false), r.dict.Columns[name].Type
	if columnType == "" {
		columnType = flat.GuessType(name, value, object)
	}
	if isDateTime(columnType) && r.zone == nil {
		if r.zone, err = t.zone.get(ctx); err != nil {
			return apply.Outage(err)
		}
	}
	f := flat.Field{Name: name}
	switch {
	case value.Kind() == '[' && columnType == "glide_list":
		f.Value, err = flat.JoinList(name, value)
	case flat.IsNested(value):
		return apply.Reject(apply.ClassInvalid, "the field %.80q holds an object or a list, which the Import Set API would mangle; "+
			"flatten it in a mapping, or make it text with string()", name)
	case isDateTime(columnType) && value.Kind() == '0':
		return apply.Reject(apply.ClassInvalid, "the field %.80q is a number, which its date-time column would not keep; "+
			"give a time in ISO 8601, as a mapping's ts_format() makes of seconds since 1970", name)
	case isDateTime(columnType):
		f.Value, err = flat.StoredIn(r.zone, name, columnType, value)
	default:
		f.Value, err = flat.Stored(name, columnType, value)
	}
	if err != nil {
		return apply.Reject(apply.ClassInvalid, "%w", err)
	}
	r.fields = append(r.fields, f)
	return nil
}

func isDateTime(columnType string) bool {
	return columnType == "glide_date_time" || columnType == "due_date"
}

// IsFeedDateTime reports whether a column is one that messages fill, and whose values depend on the user's zone.
func IsFeedDateTime(name, columnType string) bool {
	return isDateTime(columnType) && !isPlatforms(name)
}
