package tableapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Operation is what a message asks for.
type Operation string

// The operations.
const (
	Auto   Operation = "auto"
	Create Operation = "create"
	Patch  Operation = "patch"
	Put    Operation = "put"
	Upsert Operation = "upsert"
	Delete Operation = "delete"
)

// ParseOperation reads an operation's name in any letter case. The table input's names for a row mean Upsert.
func ParseOperation(text string) (Operation, error) {
	switch op := Operation(strings.ToLower(strings.TrimSpace(text))); op {
	case Auto, Create, Patch, Put, Upsert, Delete:
		return op, nil
	case "":
		return Auto, nil
	case "post":
		return Create, nil
	case "read", "insert", "update":
		return Upsert, nil
	default:
		return "", fmt.Errorf("%.40q is not an operation: use auto, create, patch, put, upsert or delete", text)
	}
}

// AmbiguousPolicy settles a create whose answer was lost.
type AmbiguousPolicy string

// The ways to settle such a create.
const (
	AmbiguousDerivedID AmbiguousPolicy = "derived_id"
	AmbiguousLookup    AmbiguousPolicy = "correlation_lookup"
	AmbiguousRetry     AmbiguousPolicy = "retry"
	AmbiguousFail      AmbiguousPolicy = "fail"
)

// NotFoundPolicy is for an update that finds no record.
type NotFoundPolicy string

// What such an update does.
const (
	NotFoundFail   NotFoundPolicy = "fail"
	NotFoundIgnore NotFoundPolicy = "ignore"
	NotFoundCreate NotFoundPolicy = "create"
)

// UnknownFieldPolicy is for a field that the table lacks.
type UnknownFieldPolicy string

// What becomes of such a field.
const (
	UnknownFail   UnknownFieldPolicy = "fail"
	UnknownDrop   UnknownFieldPolicy = "drop"
	UnknownReport UnknownFieldPolicy = "report"
	UnknownSend   UnknownFieldPolicy = "send"
)

// NullPolicy is for a JSON null.
type NullPolicy string

// What becomes of a null.
const (
	NullOmit   NullPolicy = "omit"
	NullClear  NullPolicy = "clear"
	NullReject NullPolicy = "reject"
)

// NestedPolicy is for an object or a list where a field's value belongs.
type NestedPolicy string

// What becomes of such a value.
const (
	NestedReject    NestedPolicy = "reject"
	NestedFlatten   NestedPolicy = "flatten"
	NestedStringify NestedPolicy = "stringify"
)

// UnresolvedPolicy is for a reference whose value matches no record, or several.
type UnresolvedPolicy string

// What becomes of such a reference.
const (
	UnresolvedReject UnresolvedPolicy = "reject"
	UnresolvedDrop   UnresolvedPolicy = "drop"
)

// The values of each policy.
var (
	AmbiguousPolicies    = []AmbiguousPolicy{AmbiguousDerivedID, AmbiguousLookup, AmbiguousRetry, AmbiguousFail}
	NotFoundPolicies     = []NotFoundPolicy{NotFoundFail, NotFoundIgnore, NotFoundCreate}
	UnknownFieldPolicies = []UnknownFieldPolicy{UnknownFail, UnknownDrop, UnknownReport, UnknownSend}
	NullPolicies         = []NullPolicy{NullOmit, NullClear, NullReject}
	NestedPolicies       = []NestedPolicy{NestedReject, NestedFlatten, NestedStringify}
	UnresolvedPolicies   = []UnresolvedPolicy{UnresolvedReject, UnresolvedDrop}
)

const maxCorrelationFields = 16

// Config says how to write. Start from Defaults.
type Config struct {
	// Tables are the only ones that may be written.
	Tables []string
	// UpdateMethod is Patch or Put.
	UpdateMethod      Operation
	OnAmbiguousCreate AmbiguousPolicy
	// Keyed means that every message that creates a record must have an IdempotencyKey.
	Keyed bool
	// CorrelationFields together hold the business key.
	CorrelationFields []string
	CorrelationQuery  servicenow.Filter
	// References gives, for a reference column, the field of its target that messages hold instead of an id.
	References            map[string]string
	OnUnresolvedReference UnresolvedPolicy
	QueryNoDomain         bool
	OnNotFound            NotFoundPolicy
	OnUnknownField        UnknownFieldPolicy
	OnNull                NullPolicy
	OnNested              NestedPolicy
	InputDisplayValue     bool
	BatchAPI              bool
}

// Defaults returns every default.
func Defaults() Config {
	return Config{
		UpdateMethod: Patch, OnAmbiguousCreate: AmbiguousDerivedID, OnNotFound: NotFoundFail, OnUnknownField: UnknownFail,
		OnNull: NullOmit, OnNested: NestedReject, OnUnresolvedReference: UnresolvedReject,
	}
}

// Validate refuses settings that cannot work together.
func (c Config) Validate() error {
	for _, name := range c.Tables {
		if err := servicenow.CheckTableName(name); err != nil {
			return err
		}
	}
	for _, column := range slices.Sorted(maps.Keys(c.References)) {
		if err := cmp.Or(servicenow.CheckFieldName(column), servicenow.CheckFieldName(c.References[column])); err != nil {
			return fmt.Errorf("references: %w", err)
		}
		if !isWritable(column) {
			return fmt.Errorf("references: %s cannot be written; list the column before the colon, as in caller_id: email", column)
		}
	}
	return c.validateCorrelation()
}

func (c Config) validateCorrelation() error {
	switch n := len(c.CorrelationFields); {
	case n == 0 && c.OnAmbiguousCreate == AmbiguousLookup:
		return errors.New("on_ambiguous_create: correlation_lookup needs correlation_field, the field that holds the business key")
	case n == 0 && !c.CorrelationQuery.IsZero():
		return errors.New("correlation_query only narrows a look-up by correlation_field: set that, or remove the query")
	case n > maxCorrelationFields:
		return fmt.Errorf("correlation_fields has %d columns, and the limit is %d", n, maxCorrelationFields)
	}
	for i, field := range c.CorrelationFields {
		if !isWritable(field) {
			return fmt.Errorf("%s: %s cannot be written, so it cannot hold a business key; name a column such as correlation_id, "+
				"or leave it out to go by sys_id", c.correlationSetting(), field)
		}
		if err := servicenow.CheckFieldName(field); err != nil {
			return fmt.Errorf("%s: %w", c.correlationSetting(), err)
		}
		if slices.Contains(c.CorrelationFields[:i], field) {
			return fmt.Errorf("correlation_fields has %s twice; remove one", field)
		}
	}
	return nil
}

func isWritable(field string) bool { return !strings.Contains(field, ".") && !systemFields[field] }

// correlationSetting is the business key's name in errors.
func (c Config) correlationSetting() string {
	if len(c.CorrelationFields) > 1 {
		return "correlation_fields"
	}
	return "correlation_field"
}
