// Package catalog knows an instance's tables: their columns, the parts of views, and which class extends which. A
// component makes one Catalog for its client, so that each definition is read once.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// Values for a maxAge.
const (
	// Fresh always asks the instance.
	Fresh time.Duration = 0
	// Recent lets the steps of one start-up share a reading, while the next try after a failure sees what was mended.
	Recent = 5 * time.Second

	anyAge time.Duration = math.MaxInt64
)

// Catalog is safe for concurrent use.
type Catalog struct {
	client  *servicenow.Client
	classes *Classes
	ahead   readAhead

	mu     sync.Mutex
	tables map[string]*entry
}

// entry is the latest reading of one table.
type entry struct {
	// reading guards the rest, and is held across the requests so that only one caller makes them.
	reading    wait.Lock
	definition Definition
	denial     error
	readAt     time.Time
}

// New makes no request.
func New(client *servicenow.Client) *Catalog {
	return &Catalog{client: client, classes: newClasses(client), tables: map[string]*entry{}}
}

// Classes returns the tree of classes.
func (c *Catalog) Classes() *Classes { return c.classes }

// Describe returns a table's definition as of less than maxAge ago; do not modify it. ErrNoDictionary is remembered as
// long, and comes with the last definition that could be read, if any.
func (c *Catalog) Describe(ctx context.Context, table string, maxAge time.Duration) (Definition, error) {
	return c.DescribeOrGiveUp(ctx, table, maxAge, func(error) bool { return false })
}

// DescribeOrGiveUp is Describe for a caller that can do without: a failure that giveUp accepts counts as ErrNoDictionary.
func (c *Catalog) DescribeOrGiveUp(ctx context.Context, table string, maxAge time.Duration, giveUp func(error) bool) (Definition, error) {
	e := c.entryOf(table)
	if err := e.reading.Lock(ctx); err != nil {
		return Definition{}, err
	}
	defer e.reading.Unlock()
	if e.readAt.IsZero() || time.Since(e.readAt) >= maxAge {
		definition, err := c.read(ctx, table, maxAge)
		switch {
		case err == nil:
			e.definition = definition
		case errors.Is(err, ErrNoDictionary):
		case giveUp(err):
			err = fmt.Errorf("%w: %v", ErrNoDictionary, err)
		default:
			return e.definition, err
		}
		e.denial, e.readAt = err, time.Now()
	}
	return e.definition, e.denial
}

func (c *Catalog) read(ctx context.Context, table string, maxAge time.Duration) (Definition, error) {
	if maxAge != Fresh {
		if definition, found, err := c.ahead.take(ctx, c.classes, table); err != nil || found {
			return definition, err
		}
	}
	return readDefinition(ctx, c.client, table)
}

func (c *Catalog) entryOf(table string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tables[table] == nil {
		c.tables[table] = &entry{}
	}
	return c.tables[table]
}

// Presence is what the dictionary says of a field.
type Presence int

// The answers of Find.
const (
	// Unknown means that the user may not read enough of the dictionary to tell.
	Unknown Presence = iota
	Present
	Missing
)

// Find says whether a table has a field, which may be a dot-walk. One through a wrong class gives a *CastError.
func (c *Catalog) Find(ctx context.Context, table, path string, maxAge time.Duration) (Presence, error) {
	definition, err := c.Describe(ctx, table, maxAge)
	name, rest, isDotWalk := strings.Cut(path, ".")
	column, exists := definition.Columns[name]
	class, isCast := strings.CutPrefix(name, castPrefix)
	switch {
	case err != nil && !errors.Is(err, ErrNoDictionary):
		return Unknown, err
	case isDotWalk && isCast && !exists && isTableName(class):
		if err := checkCast(ctx, c.client, table, class); err != nil {
			return Unknown, err
		}
		return c.Find(ctx, class, rest, maxAge)
	case err != nil, !exists && definition.Partial:
		return Unknown, nil
	case !exists:
		return Missing, nil
	case !isDotWalk:
		return Present, nil
	case !isTableName(column.Reference):
		return Unknown, nil
	}
	return c.Find(ctx, column.Reference, rest, maxAge)
}

// Columns returns a copy of the columns of a table or view, with those of the dot-walks among paths that can be followed.
func (c *Catalog) Columns(ctx context.Context, table string, paths []string, maxAge time.Duration) (map[string]Column, error) {
	// Other tables are asked for once each, however often they are referred to. One that is out of reach has no columns.
	asked := map[string]bool{table: true}
	columnsOf := func(other string) (map[string]Column, error) {
		if !isTableName(other) {
			return nil, nil
		}
		age := maxAge
		if asked[other] {
			age = anyAge
		}
		asked[other] = true
		definition, err := c.Describe(ctx, other, age)
		if errors.Is(err, ErrNoDictionary) {
			return nil, nil
		}
		return definition.Columns, err
	}

	definition, err := c.Describe(ctx, table, maxAge)
	columns := maps.Clone(definition.Columns)
	if errors.Is(err, ErrNoDictionary) {
		columns, err = viewColumns(ctx, c.client, table, columnsOf, err)
	}
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		steps := strings.Split(path, ".")
		column, found := columns[steps[0]]
		for _, step := range steps[1:] {
			target, err := columnsOf(column.Reference)
			if err != nil {
				return nil, err
			}
			column, found = target[step]
		}
		if found {
			columns[path] = column
		}
	}
	return columns, nil
}

func isTableName(name string) bool { return servicenow.CheckTableName(name) == nil }
