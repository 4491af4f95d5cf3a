// Package starter is the command that writes a first pipeline.
package starter

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/starter"
)

const exitFailure = 1

// Command returns `snconnect init`.
func Command() *cli.Command {
	var tables pipelinecli.List
	return pipelinecli.WithArguments(&cli.Command{
		Name:      "init",
		Usage:     "Look at some tables, and print a pipeline that reads them",
		UsageText: "snconnect init --table NAME... > pipeline.yaml",
		Description: "Picks each table's cursor, and turns deletes on where they can be found. The pipeline names variables and holds\n" +
			"no secret. It writes to Kafka if KAFKA_BROKERS is set, and otherwise to standard output.\n\n" + starter.Variables,
		Flags: []cli.Flag{
			&cli.GenericFlag{Name: "table", Aliases: []string{"t"}, Value: &tables,
				Usage: "read the table or view `NAME`; repeat it, or list several"},
		},
	}, func(ctx context.Context, call pipelinecli.Call) (int, error) {
		names := namesIn(slices.Concat(tables, call.Arguments))
		if len(names) == 0 {
			return call.Misuse("name a table, as in --table incident; `snconnect tables` lists them")
		}
		err := starter.WithClient(ctx, call.Stderr, func(ctx context.Context, client *servicenow.Client) error {
			text, err := starter.Write(ctx, client, names)
			if err == nil {
				_, err = io.WriteString(call.Stdout, text)
			}
			return err
		})
		if err != nil {
			return exitFailure, err
		}
		return 0, nil
	})
}

// namesIn splits at commas, and keeps each name once.
func namesIn(values []string) (names []string) {
	for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
		if name = strings.ToLower(strings.TrimSpace(name)); name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
