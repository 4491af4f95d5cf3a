// Package shape turns rows, as an instance serves them, into message bodies, and says what schema those have.
package shape

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Mode is how far rows are rewritten. The zero value is Raw.
type Mode string

// The modes.
const (
	// Raw keeps the instance's own form.
	Raw Mode = "raw"
	// Strings makes every field a flat string.
	Strings Mode = "strings"
	// Typed makes every field a flat value of the type that the dictionary gives it.
	Typed Mode = "typed"
)

// Display chooses between stored values and labels. The zero value is DisplayFalse. With the other two, rows must have
// been read with sysparm_display_value=all.
type Display string

// The settings of Display.
const (
	DisplayFalse Display = "false"
	DisplayTrue  Display = "true"
	DisplayAll   Display = "all"
)

// Config describes the bodies of one table.
type Config struct {
	Table          string
	Mode           Mode
	Display        Display
	ReferenceLinks bool
	// Fields are the fields that are requested; none means all.
	Fields []string
	// ByClass gives each class a shaper of its own, and so a schema.
	ByClass bool
	// Types overrides the dictionary. It maps a field to one of TypeNames, in any letter case.
	Types map[string]string
	// Warn, if set, is given each warning once.
	Warn func(string)
}

// Validate reports settings that are unknown or do not go together.
func (c Config) Validate() error {
	switch {
	case !slices.Contains([]Mode{"", Raw, Strings, Typed}, c.Mode):
		return fmt.Errorf("schema_mode %q is not raw, strings or typed", c.Mode)
	case !slices.Contains([]Display{"", DisplayFalse, DisplayTrue, DisplayAll}, c.Display):
		return fmt.Errorf("display_value %q is not false, true or all", c.Display)
	case c.Mode == Typed && c.Display == DisplayTrue:
		return errors.New("schema_mode typed cannot go with display_value true, because labels have no types; " +
			"use display_value all, which puts each label beside its typed value")
	case c.Mode != Typed && len(c.Types) > 0:
		return errors.New("types has an effect only with schema_mode typed; set that, or remove types")
	}
	for _, field := range slices.Sorted(maps.Keys(c.Types)) {
		if c.override(field) == nil {
			return fmt.Errorf("types gives field %s the unknown type %q; use one of %s", field, c.Types[field], strings.Join(TypeNames(), ", "))
		}
	}
	return nil
}

func (c Config) override(field string) *conversion {
	return conversions[strings.ToLower(strings.TrimSpace(c.Types[field]))]
}

func (c Config) flat() bool { return c.Mode == Strings || c.Mode == Typed }

// TypeNames returns the names that Config.Types accepts, sorted.
func TypeNames() []string { return slices.Sorted(maps.Keys(conversions)) }
