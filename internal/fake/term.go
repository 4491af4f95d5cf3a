package fake

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

type operator int

// An operator comes before any other that is a prefix of it.
const (
	opInvalid operator = iota
	opInstanceOf
	opNotEqual
	opEqual
	opIn
	opNotIn
	opEmpty
	opNotEmpty
	opAnything
	opAtMost
	opAtLeast
	opLess
	opGreater
	opBetween
	opStartsWith
	opEndsWith
	opLike
	opNotLike
)

var operators = [...]string{
	opInstanceOf: "INSTANCEOF", opNotEqual: "!=", opEqual: "=", opIn: "IN", opNotIn: "NOT IN", opEmpty: "ISEMPTY",
	opNotEmpty: "ISNOTEMPTY", opAnything: "ANYTHING", opAtMost: "<=", opAtLeast: ">=", opLess: "<", opGreater: ">",
	opBetween: "BETWEEN", opStartsWith: "STARTSWITH", opEndsWith: "ENDSWITH", opLike: "LIKE", opNotLike: "NOT LIKE",
}

func operatorAt(text string) operator {
	for op := opInvalid + 1; int(op) < len(operators); op++ {
		if strings.HasPrefix(text, operators[op]) {
			return op
		}
	}
	return opInvalid
}

func (op operator) needsRange() bool { return op >= opAtMost }

type term struct {
	path      path
	op        operator
	values    []string // one, or the two of BETWEEN, or the sorted list of IN
	compare   func(a, b string) int
	collation *collator
}

// newTerm returns nil if the operand does not suit the column.
func (in *Instance) newTerm(field path, op operator, operand string) *term {
	t := &term{path: field, op: op, values: []string{operand}, compare: field.column.comparer(in.collation), collation: in.collation}
	switch op {
	case opEmpty, opNotEmpty, opAnything:
		return t
	case opStartsWith, opEndsWith, opLike, opNotLike:
		t.values[0] = in.collation.fold(in.evaluate(operand))
		return t
	case opInstanceOf:
		t.op, t.values = opIn, in.classNames(operand)
	case opIn, opNotIn:
		t.values = strings.Split(in.evaluate(operand), ",")
	case opBetween:
		if t.values = strings.Split(operand, "@"); len(t.values) != 2 {
			return nil
		}
	default:
	}
	for i, text := range t.values {
		var valid bool
		if t.values[i], valid = in.literal(field.column, text); !valid {
			return nil
		}
	}
	switch {
	case t.op == opIn || t.op == opNotIn:
		slices.SortFunc(t.values, t.compare)
	case t.values[0] == "" && op == opNotEqual:
		t.op = opNotEmpty
	case t.values[0] == "":
		t.op = opEmpty // whatever the comparison, an empty literal selects the empty values
	}
	return t
}

func (in *Instance) classNames(base string) (names []string) {
	t := in.table(base)
	for _, class := range in.defined {
		if class.isA(t) {
			names = append(names, class.Name)
		}
	}
	return names
}

func (t *term) holds(value string) bool {
	switch t.op {
	case opEmpty:
		return value == ""
	case opNotEmpty:
		return value != ""
	case opEqual, opNotEqual:
		return (t.compare(value, t.values[0]) == 0) == (t.op == opEqual)
	case opIn, opNotIn:
		_, found := slices.BinarySearchFunc(t.values, value, t.compare)
		return found == (t.op == opIn)
	case opAtMost:
		return value != "" && t.compare(value, t.values[0]) <= 0
	case opAtLeast:
		return value != "" && t.compare(value, t.values[0]) >= 0
	case opLess:
		return value != "" && t.compare(value, t.values[0]) < 0
	case opGreater:
		return value != "" && t.compare(value, t.values[0]) > 0
	case opBetween:
		return value != "" && t.compare(value, t.values[0]) >= 0 && t.compare(value, t.values[1]) <= 0
	case opStartsWith:
		return strings.HasPrefix(t.collation.fold(value), t.values[0])
	case opEndsWith:
		return strings.HasSuffix(t.collation.fold(value), t.values[0])
	case opLike, opNotLike:
		return strings.Contains(t.collation.fold(value), t.values[0]) == (t.op == opLike)
	default:
		return true
	}
}

func (c *column) numeric() bool { return c.kind == kindNumber || c.kind == kindCurrency }

func (c *column) comparer(collation *collator) func(a, b string) int {
	switch {
	case c.kind == kindDateTime:
		return strings.Compare
	case c.numeric():
		return compareNumbers
	}
	return collation.compare
}

func compareNumbers(a, b string) int {
	if a == "" || b == "" {
		return cmp.Compare(len(a), len(b))
	}
	i, errI := strconv.ParseInt(a, 10, 64)
	j, errJ := strconv.ParseInt(b, 10, 64)
	if errI == nil && errJ == nil {
		return cmp.Compare(i, j)
	}
	x, _ := strconv.ParseFloat(a, 64)
	y, _ := strconv.ParseFloat(b, 64)
	return cmp.Compare(x, y)
}

var (
	plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	scriptCall  = regexp.MustCompile(`^javascript:\s*gs\.(\w+)\((.*)\);?$`)
)

// literal turns an operand into the form in which the column stores values.
func (in *Instance) literal(c *column, text string) (value string, valid bool) {
	value = in.evaluate(text)
	switch {
	case value == "" || value == "NULL":
		return "", true
	case c.numeric():
		return value, plainNumber.MatchString(value)
	case c.kind == kindDateTime && value == text && in.settings.LiteralsInUserZone:
		return toStamp(value, in.settings.zone())
	case c.kind == kindDateTime:
		return toStamp(value, time.UTC)
	}
	return value, true
}

func toStamp(text string, zone *time.Location) (string, bool) {
	if len(text) == len(time.DateOnly) {
		text += " 00:00:00"
	}
	t, err := time.ParseInLocation(stampLayout, text, zone)
	if err != nil {
		return "", false
	}
	return Stamp(t), true
}

// evaluate runs an operand that is a script, and returns any other as it is. A script that it does not know yields "".
func (in *Instance) evaluate(text string) string {
	if !strings.HasPrefix(text, "javascript:") {
		return text
	}
	call := scriptCall.FindStringSubmatch(text)
	if call == nil {
		return ""
	}
	args := strings.NewReplacer("'", "", `"`, "", " ", "", ",", " ", "start", "00:00:00", "end", "23:59:59").Replace(call[2])
	n, _ := strconv.Atoi(args)
	switch strings.TrimSuffix(call[1], "Start") {
	case "dateGenerate":
		stamp, _ := toStamp(args, in.settings.zone())
		return stamp
	case "getUserID":
		return apiUserID
	case "minutesAgo":
		return Stamp(in.now().Add(-time.Duration(n) * time.Minute))
	case "hoursAgo":
		return Stamp(in.now().Add(-time.Duration(n) * time.Hour))
	case "daysAgo":
		return Stamp(in.now().AddDate(0, 0, -n))
	case "beginningOfToday":
		stamp, _ := toStamp(in.now().In(in.settings.zone()).Format(time.DateOnly), in.settings.zone())
		return stamp
	}
	return ""
}
