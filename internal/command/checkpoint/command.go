// Package checkpoint is the command that shows and moves a pipeline's checkpoints.
package checkpoint

import (
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
)

const exitFailure = 1

// Command returns `snconnect checkpoint`.
func Command() *cli.Command {
	return &cli.Command{
		Name:            "checkpoint",
		Usage:           "Show or move the positions of a pipeline's tables",
		HideHelpCommand: true,
		Subcommands:     []*cli.Command{showCommand(), resetCommand()},
		OnUsageError: func(_ *cli.Context, err error, _ bool) error {
			return cli.Exit(fmt.Sprintf("%v; flags go after show or reset", err), pipeline.ExitUsage)
		},
		Action: func(*cli.Context) error {
			return cli.Exit("write `snconnect checkpoint show PIPELINE` or `snconnect checkpoint reset PIPELINE`", pipeline.ExitUsage)
		},
	}
}

func tableFlag(aliases *pipeline.List) cli.Flag {
	return &cli.GenericFlag{Name: "table", Value: aliases, Usage: "only the table with this `ALIAS`; may be repeated"}
}

// selection is the tables of one source that a command is about.
type selection struct {
	*pipeline.Source
	tables []*capture.TableConfig
}

func selectTables(in *pipeline.Invocation, aliases []string) ([]selection, error) {
	file, err := in.Load()
	if err != nil {
		return nil, err
	}
	sources, err := file.Sources()
	if err != nil {
		return nil, err
	}
	var selections []selection
	for _, source := range sources {
		s := selection{Source: source}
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
