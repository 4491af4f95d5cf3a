// Package checkpoints shows and moves the positions that a pipeline's tables have reached.
package checkpoints

import (
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
)

// Selection is some of the tables of one source.
type Selection struct {
	source *pipeline.Source
	tables []*capture.TableConfig
}

// Select finds the tables with these aliases, or all of them if there is none. It needs no network.
func Select(file *pipeline.File, aliases []string) ([]Selection, error) {
	sources, err := file.Sources()
	if err != nil {
		return nil, err
	}
	var selections []Selection
	for _, source := range sources {
		s := Selection{source: source}
		for i, table := range source.Reader.Tables {
			if len(aliases) == 0 || slices.Contains(aliases, table.Alias) {
				s.tables = append(s.tables, &source.Reader.Tables[i])
			}
		}
		if len(s.tables) == 0 {
			continue
		}
		cache, err := source.CacheComponent()
		if err != nil {
			return nil, err
		}
		if cachetraits.OfKind(cache.Name).Forgets {
			return nil, fmt.Errorf("checkpoint_cache is a %s cache, which keeps nothing outside the running process; use bolt, redpanda or redis", cache.Name)
		}
		selections = append(selections, s)
	}
	return selections, pipeline.CheckAliases(sources, aliases)
}
