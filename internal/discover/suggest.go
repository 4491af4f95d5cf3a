package discover

import (
	"context"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/xrash/smetrics"
)

const maxSuggestions = 3

// suggest returns the end of a sentence that says that there is no such table.
func (e *Explorer) suggest(ctx context.Context, wrong string) string {
	known, err := e.everyTable(ctx)
	if err != nil {
		return "; the list of tables could not be searched for a similar name: " + err.Error()
	}
	advice := "; `snconnect tables PATTERN` searches names and labels"
	if names := nearest(known.tables, wrong); len(names) > 0 {
		advice = "; did you mean " + english.OxfordWordSeries(names, "or") + "?"
	}
	if known.guessed {
		advice += " (The list of tables cannot be read; to search it, " + GrantDictionary + ".)"
	}
	return advice
}

// nearest returns the tables whose name or label is fewest slips of the hand away, if that is few.
func nearest(tables []Table, wrong string) (names []string) {
	spelling := strings.NewReplacer(" ", "_", "-", "_")
	distance := func(right string) int {
		return smetrics.WagnerFischer(spelling.Replace(strings.ToLower(wrong)), spelling.Replace(strings.ToLower(right)), 1, 1, 1)
	}
	fewest := min(max(2, len(wrong)/4), len(wrong)/2)
	for _, table := range tables {
		switch slips := min(distance(table.Name), distance(table.Label)); {
		case slips < fewest:
			fewest, names = slips, []string{table.Name}
		case slips == fewest:
			names = append(names, table.Name)
		}
	}
	return names[:min(len(names), maxSuggestions)]
}
