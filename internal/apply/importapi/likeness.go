package importapi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// defaultLength is that of a staging column that nobody has widened.
const defaultLength = 40

// likeness says whether a staging row can have come from a message. A lower one outweighs a higher.
type likeness int

const (
	different likeness = iota
	// alike may be the message's row after the instance has respelt it, or another message's.
	alike
	equal
)

// likeness compares a staging row. others are the columns that any message fills, which must be empty unless this one does.
func (r row) likeness(staged flat.Object, others []string) likeness {
	result, compared := equal, false
	for _, f := range r.fields {
		if staged.Has(f.Name) {
			result, compared = min(result, r.compare(f, staged.Text(f.Name))), true
		} else if _, defined := r.dict.Columns[f.Name]; defined {
			result = min(result, alike) // An ACL hides the value.
		}
	}
	for _, name := range others {
		sent := slices.ContainsFunc(r.fields, func(f flat.Field) bool { return f.Name == name })
		if stored := staged.Text(name); !sent && stored != "" && (r.isText(name) || !flat.Same("", stored)) {
			result = min(result, alike) // It may be the column's default.
		}
	}
	if !compared {
		return min(result, alike)
	}
	return result
}

func (r row) compare(f flat.Field, stored string) likeness {
	typed := !r.isText(f.Name)
	sentTime, sentErr := time.ParseInLocation(time.DateTime, f.Value, cmp.Or(r.zone, time.UTC))
	storedTime, storedErr := time.Parse(time.DateTime, stored)
	areTimes := sentErr == nil && storedErr == nil && r.dict.Columns[f.Name].Type != "string"
	cut := stored != "" && strings.HasPrefix(f.Value, stored)
	switch {
	case stored == f.Value, stored == strings.TrimSpace(f.Value), typed && flat.Same(f.Value, stored), areTimes && sentTime.Equal(storedTime),
		cut && utf8.RuneCountInString(stored) == r.length(f.Name):
		return equal
	case flat.Same(f.Value, stored), cut && utf8.RuneCountInString(stored) > r.length(f.Name):
		return alike
	case areTimes && sentTime.Sub(storedTime).Abs() <= 14*time.Hour && sentTime.Sub(storedTime)%(15*time.Minute) == 0:
		return alike // The user's zone may not be the one that we know.
	case typed && !areTimes && (flat.Same("", stored) || !wholeNumber.MatchString(f.Value)):
		return alike // The column's type may have made anything of it.
	}
	return different
}

// isText is true unless the dictionary says otherwise.
func (r row) isText(name string) bool {
	columnType := r.dict.Columns[name].Type
	return columnType == "" || columnType == "string"
}

func (r row) length(name string) int { return cmp.Or(r.dict.Lengths[name], defaultLength) }

var (
	wholeNumber = regexp.MustCompile(`^[1-9]\d{0,8}$`)
	// respellable begins a date, a time or a decimal.
	respellable = regexp.MustCompile(`^-?\d+[-:./]\d`)
)

// isSearchable reports whether a query for the value is safe, and sure to match the row that holds it.
func (r row) isSearchable(f flat.Field) bool {
	plain := f.Value != "" && f.Value != flat.ClearChoice && f.Value == strings.TrimSpace(f.Value) && !respellable.MatchString(f.Value)
	safe := servicenow.CheckFieldName(f.Name) == nil && !strings.Contains(f.Name, ".") && servicenow.CheckValue(f.Value) == nil
	kept := r.isText(f.Name) || (r.dict.Columns[f.Name].Type == "integer" && wholeNumber.MatchString(f.Value))
	return plain && safe && kept && len(f.Value) <= min(r.length(f.Name), defaultLength)
}
