// Package tables is the command that lists an instance's tables and their fields.
package tables

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/discover"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/starter"
)

const exitFailure = 1

// Command returns `snconnect tables`.
func Command() *cli.Command {
	var asJSON, tryAll bool
	return pipelinecli.WithArguments(&cli.Command{
		Name:      "tables",
		Usage:     "List the tables that the user may read, or one table's fields",
		ArgsUsage: "[PATTERN]",
		Description: "PATTERN is a part of a name or a label, or a whole one with * and ? in it. A table's exact name shows its fields\n" +
			"and their types.\n\n" + starter.Variables,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON"},
			&cli.BoolFlag{Name: "try-all", Destination: &tryAll,
				Usage: fmt.Sprintf("try whether each table can be read even if more than %d match, at a request each", discover.MaxTried)},
		},
	}, func(ctx context.Context, call pipelinecli.Call) (int, error) {
		if len(call.Arguments) > 1 {
			return call.Misuse("give one pattern, in quotes if it has a space or a *")
		}
		var listing discover.Listing
		err := starter.WithClient(ctx, call.Stderr, func(ctx context.Context, client *servicenow.Client) (err error) {
			listing, err = discover.New(client).Find(ctx, strings.Join(call.Arguments, ""), tryAll)
			return err
		})
		if err == nil && asJSON {
			err = pipelinecli.WriteJSON(call.Stdout, listing)
		} else if err == nil {
			err = printTables(call.Stdout, listing.Tables)
		}
		if err != nil {
			return exitFailure, err
		}
		for _, note := range listing.Notes {
			_, _ = fmt.Fprintln(call.Stderr, note)
		}
		return 0, nil
	})
}

var accessWords = map[discover.Access]string{discover.Readable: "yes", discover.NoRows: "shows no rows", discover.Untried: "not tried"}

func printTables(to io.Writer, tables []discover.Table) error {
	if len(tables) == 1 && len(tables[0].Fields) > 0 {
		return printFields(to, tables[0].Fields)
	}
	rows := [][]string{{"TABLE", "LABEL", "EXTENDS", "READABLE"}}
	for _, table := range tables {
		if table.View {
			table.Extends = "(a view)"
		}
		rows = append(rows, []string{table.Name, table.Label, table.Extends, accessWords[table.Access]})
	}
	return printColumns(to, rows)
}

func printFields(to io.Writer, fields []discover.Field) error {
	rows := [][]string{{"FIELD", "TYPE"}}
	for _, field := range fields {
		kind := field.Type
		if field.Reference != "" {
			kind += " to " + field.Reference
		}
		if field.Hidden {
			kind += " (the user may not read it)"
		}
		rows = append(rows, []string{field.Name, kind})
	}
	return printColumns(to, rows)
}

func printColumns(to io.Writer, rows [][]string) error {
	columns := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = pipelinecli.Printable(row[i])
		}
		_, _ = fmt.Fprintln(columns, strings.Join(row, "\t")) // Flush has the error.
	}
	return columns.Flush()
}
