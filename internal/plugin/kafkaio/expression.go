package kafkaio

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

// Expression is an interpolated field. A constant, and the usual single reference to metadata, bypass Bloblang, which
// would cost as much as the rest of a record's way through the output.
type Expression struct {
	field    string
	compiled *service.InterpolatedString
	constant *string

	prefix, metaKey, suffix string
}

var loneMetadata = regexp.MustCompile(`^([^$]*)\$\{!\s*(?:@(\w+)|meta(?:data)?\("(\w+)"\))\s*\}([^$]*)$`)

// ReadExpression reads an interpolated field, and returns nil when it is unset or empty.
func ReadExpression(r *configread.Reader, field string) *Expression {
	source := r.String(field)
	compiled := configread.Field(r, (*service.ParsedConfig).FieldInterpolatedString, field)
	if source == "" || compiled == nil {
		return nil
	}
	e := &Expression{field: field, compiled: compiled}
	if text, static := compiled.Static(); static {
		e.constant = &text
	} else if match := loneMetadata.FindStringSubmatch(source); match != nil {
		e.prefix, e.metaKey, e.suffix = match[1], match[2]+match[3], match[4]
	}
	return e
}

// MetadataExpression stands for `${! @key }`.
func MetadataExpression(r *configread.Reader, key string) *Expression {
	compiled, err := service.NewInterpolatedString("${! @" + key + " }")
	r.Check(err)
	return &Expression{field: key, compiled: compiled, metaKey: key}
}

// Constant returns the text of an expression that has no interpolation.
func (e *Expression) Constant() (string, bool) {
	if e == nil || e.constant == nil {
		return "", false
	}
	return *e.constant, true
}

// evaluator is an expression applied to one batch.
type evaluator struct {
	*Expression
	batch    service.MessageBatch
	executor *service.MessageBatchInterpolationExecutor

	lastValue, lastText string
}

func (e *Expression) bare() bool {
	return e != nil && e.metaKey != "" && e.prefix == "" && e.suffix == ""
}

// text returns false for what is absent: an interpolation yields "null" for that, or nothing.
func (e *evaluator) text(i int) (text string, present bool, err error) {
	switch {
	case e.Expression == nil:
		return "", false, nil
	case e.constant != nil:
		return *e.constant, true, nil
	case e.metaKey != "":
		value, found := e.batch[i].MetaGetMut(e.metaKey)
		text, isText := value.(string)
		if e.bare() && (isText || !found || value == nil) {
			return text, text != "", nil
		}
		if found && isText {
			if text != e.lastValue || e.lastText == "" {
				e.lastValue, e.lastText = text, e.prefix+text+e.suffix
			}
			return e.lastText, true, nil
		}
	}
	if e.executor == nil {
		e.executor = e.batch.InterpolationExecutor(e.compiled)
	}
	if text, err = e.executor.TryString(i); err != nil {
		return "", false, fmt.Errorf("cannot work out %s: %w", e.field, err)
	}
	return text, text != "" && text != "null", nil
}

func (e *evaluator) number(i int) (number int64, present bool, err error) {
	if e.bare() {
		value, _ := e.batch[i].MetaGetMut(e.metaKey)
		if number, isNumber := value.(int64); isNumber {
			return number, true, nil
		}
	}
	text, present, err := e.text(i)
	if !present {
		return 0, false, err
	}
	if number, err = strconv.ParseInt(text, 10, 64); err == nil {
		return number, true, nil
	}
	// Bloblang prints a large float with an exponent.
	if float, err := strconv.ParseFloat(text, 64); err == nil && float == float64(int64(float)) {
		return int64(float), true, nil
	}
	return 0, false, fmt.Errorf("%s must be a whole number, not %.40q", e.field, text)
}
