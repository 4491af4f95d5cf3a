// Package requests holds the commands that ask something of a pipeline's reader: resend, pause and resume.
package requests

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/control"
)

const (
	exitFailure = 1
	// exitUnfinished is a resend that is stored, and had not ended when --wait did.
	exitUnfinished = 3
)

const howItArrives = "The request is stored in the checkpoint cache, so it outlasts a restart, and needs no running reader. " +
	"When a reader holds a bolt file, it is handed over at http.address, with the token in " + control.TokenVariable + "."

var errNoTable = errors.New("name the table with --table ALIAS")

func tableFlag(aliases *pipelinecli.List, usage string) cli.Flag {
	return &cli.GenericFlag{Name: "table", Value: aliases, Usage: usage}
}

// findTables finds them all before any is asked for anything. They hold nothing until then.
func findTables(in *pipelinecli.Invocation, aliases []string) (tables []*control.Table, err error) {
	if len(aliases) == 0 {
		return nil, errNoTable
	}
	file, err := in.Load()
	if err != nil {
		return nil, err
	}
	for _, alias := range aliases {
		table, err := control.Find(file, alias, in.Stderr)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, nil
}

// whenTaken words what happens to a request that has just been stored.
func whenTaken(table *control.Table) string {
	switch table.Route {
	case control.Process:
		return "The running reader has it."
	case control.IdleCache:
		return "No reader is running, so it takes effect at the next start."
	}
	return "A running reader takes it within seconds, and otherwise it takes effect at the next start."
}

func say(in *pipelinecli.Invocation, table *control.Table, format string, args ...any) {
	_, _ = fmt.Fprintf(in.Stdout, "%s: %s\n", table.Config.Alias, fmt.Sprintf(format, args...))
}
