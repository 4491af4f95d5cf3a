package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// fewestWorthIt is how many tables it takes to repay reading every class.
	fewestWorthIt = 4
	// namesPerQuery keeps a URL under the instance's limit, with names of up to 80 bytes.
	namesPerQuery = 60
	// aheadLifetime covers a start-up that a budget draws out.
	aheadLifetime = 15 * time.Minute
)

// readAhead reads the definitions of many tables together, when the first of them is asked for. It leaves to
// readDefinition any table about which there is doubt.
type readAhead struct {
	// reading guards the rest, and is held across the requests.
	reading     wait.Lock
	expected    []string
	definitions map[string]Definition
	readAt      time.Time
}

// Expect names tables that are about to be described, so that their first descriptions share a few requests. Call it
// before any other method.
func (c *Catalog) Expect(tables []string) {
	if tables = slices.Compact(slices.Sorted(slices.Values(tables))); len(tables) >= fewestWorthIt {
		c.ahead.expected = tables
	}
}

// take hands a definition out once, so that a later reading sees what has changed.
func (a *readAhead) take(ctx context.Context, classes *Classes, table string) (definition Definition, found bool, err error) {
	if err := a.reading.Lock(ctx); err != nil {
		return Definition{}, false, err
	}
	defer a.reading.Unlock()
	if slices.Contains(a.expected, table) {
		a.definitions, _ = readTogether(ctx, classes, a.expected) // Each table meets a failure again by itself, and reports it.
		if ctx.Err() != nil {
			return Definition{}, false, ctx.Err()
		}
		a.expected, a.readAt = nil, time.Now()
	}
	definition, found = a.definitions[table]
	delete(a.definitions, table)
	return definition, found && time.Since(a.readAt) < aheadLifetime, nil
}

func readTogether(ctx context.Context, classes *Classes, tables []string) (map[string]Definition, error) {
	// A hidden class could be a parent, and a chain would end there without a sign.
	if hidden, err := classes.Load(ctx, tables[0]); err != nil || hidden > 0 {
		return nil, err
	}
	chains := map[string][]string{}
	var names []string
	for _, table := range tables {
		if chain, known := classes.Ancestry(table); known && !slices.ContainsFunc(chain, func(name string) bool { return !isTableName(name) }) {
			chains[table], names = chain, append(names, chain...)
		}
	}
	owned, doubtful := map[string][]servicenow.Row{}, map[string]bool{}
	for part := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), namesPerQuery) {
		rows, hidden, err := readColumns(ctx, classes.client, part)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			owned[row.Keys[0]] = append(owned[row.Keys[0]], servicenow.Row{Keys: row.Keys})
		}
		for _, name := range part {
			doubtful[name] = hidden > 0
		}
	}
	definitions := map[string]Definition{}
	for table, chain := range chains {
		var rows []servicenow.Row
		for _, owner := range chain {
			rows = append(rows, owned[owner]...)
		}
		definition := definitionOf(chain, rows)
		if len(definition.Columns) > 0 && !slices.ContainsFunc(chain, func(name string) bool { return doubtful[name] }) {
			definitions[table] = definition
		}
	}
	return definitions, nil
}
