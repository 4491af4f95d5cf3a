// Package checkpoint is the command that shows and moves a pipeline's checkpoints.
package checkpoint

import (
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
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
			return cli.Exit(fmt.Sprintf("%v; flags go after show or reset", err), pipelinecli.ExitUsage)
		},
		Action: func(*cli.Context) error {
			return cli.Exit("write `snconnect checkpoint show PIPELINE` or `snconnect checkpoint reset PIPELINE`", pipelinecli.ExitUsage)
		},
	}
}

func tableFlag(aliases *pipelinecli.List) cli.Flag {
	return &cli.GenericFlag{Name: "table", Value: aliases, Usage: "only the table with this `ALIAS`; may be repeated"}
}

func selectTables(in *pipelinecli.Invocation, aliases []string) ([]checkpoints.Selection, error) {
	file, err := in.Load()
	if err != nil {
		return nil, err
	}
	return checkpoints.Select(file, aliases)
}
