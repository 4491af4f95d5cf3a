package requests

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/control"
)

type resend struct {
	aliases, ids pipelinecli.List
	ask          capture.Ask
	wait, cancel bool
}

// narrowing is a flag that selects rows. Left empty, as by a script's unset variable, it would select them all.
type narrowing string

func (n *narrowing) Set(value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("it is empty, which would send every row; to do that, leave the flag out")
	case *n != "":
		return errors.New("it is given twice; run resend once for each")
	}
	*n = narrowing(value)
	return nil
}

func (n *narrowing) String() string { return string(*n) }

// Resend returns `snconnect resend`.
func Resend() *cli.Command {
	var r resend
	return pipelinecli.Command(&cli.Command{
		Name:  "resend",
		Usage: "Send a table's rows again, beside its live changes",
		Description: "It sends the rows that meet all of --id, --since, --until and --query, and so with none of them the whole table.\n" +
			howItArrives + "\nExit codes: 0 stored, or with --wait delivered; 1 failed, dropped or cancelled; 2 a bad command line; " +
			"3 stored, but --wait ended first.",
		Flags: []cli.Flag{
			tableFlag(&r.aliases, "the table with this `ALIAS`"),
			&cli.GenericFlag{Name: "id", Value: &r.ids, Usage: "the row with this `ID`, or its delete if it has gone; may be repeated, or list sys_ids with commas"},
			&cli.GenericFlag{Name: "since", Value: (*narrowing)(&r.ask.Since), Usage: "rows last changed at `TIME` or later (UTC unless it has an offset)"},
			&cli.GenericFlag{Name: "until", Value: (*narrowing)(&r.ask.Until), Usage: "rows last changed before `TIME`"},
			&cli.GenericFlag{Name: "query", Value: (*narrowing)(&r.ask.Query), Usage: "rows that match this encoded `QUERY` as well as the table's own"},
			&cli.BoolFlag{Name: "delete-missing", Destination: &r.ask.DeleteMissing,
				Usage: "send a delete for an --id that has gone or left the filter, even if the table's settings call for none"},
			&cli.BoolFlag{Name: "wait", Destination: &r.wait, Usage: "show progress until the output has all of it"},
			&cli.BoolFlag{Name: "cancel", Destination: &r.cancel, Usage: "cancel the table's resends, or with --id only that resend"},
		},
	}, r.run)
}

func (r *resend) run(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	switch {
	case len(r.aliases) > 1:
		return pipelinecli.ExitUsage, errors.New("give --table once, and run resend again for another table")
	case r.cancel && (r.wait || r.ask.DeleteMissing || r.ask.Since+r.ask.Until+r.ask.Query != ""):
		return pipelinecli.ExitUsage, errors.New("--cancel goes only with --table, and with --id for the id of a resend")
	}
	tables, err := findTables(in, r.aliases)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	table := tables[0]
	defer table.Close()
	if r.cancel {
		return r.cancelIn(ctx, in, table)
	}
	if r.ask.IDs, err = rowIDs(r.ids, table.Config); err == nil {
		err = table.Check(r.ask)
	}
	if err != nil {
		return pipelinecli.ExitUsage, fmt.Errorf("nothing was stored: %w", err)
	}

	requests, err := table.Resend(ctx, r.ask)
	if len(requests) > 0 {
		say(in, table, "resend %s is stored. %s", strings.Join(requests, ", "), whenTaken(table))
	}
	if err != nil {
		return exitFailure, err
	}
	if r.wait {
		return await(ctx, in, table, requests)
	}
	// It is stored, so a failure here is no failure of the command.
	if standing, err := table.Standing(ctx); err == nil && standing.Paused {
		say(in, table, "it is paused, so the resend waits for `snconnect resume`.")
	}
	return 0, nil
}

var (
	recordNumber = regexp.MustCompile(`^[A-Z]{2,8}\d{5,12}$`)
	hexID        = regexp.MustCompile(`^[0-9A-Fa-f]{32}$`)
)

// rowIDs reads sys_ids as people paste them. An id that matches no row becomes a delete, so it must not be misread.
func rowIDs(given []string, table *capture.TableConfig) (ids []string, err error) {
	if table.IDField != capture.DefaultIDField {
		return given, nil
	}
	for _, list := range given {
		listed := strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(",; \t\r\n", r) })
		if len(listed) == 0 {
			return nil, errors.New("an --id is empty; leave the flag out to send every row")
		}
		for _, id := range listed {
			if recordNumber.MatchString(id) {
				return nil, fmt.Errorf("--id %s looks like a number, not a sys_id; write --query number=%[1]s", id)
			}
			if hexID.MatchString(id) {
				id = strings.ToLower(id)
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (r *resend) cancelIn(ctx context.Context, in *pipelinecli.Invocation, table *control.Table) (int, error) {
	for _, id := range r.ids {
		if id = strings.TrimSpace(id); id == "" {
			return pipelinecli.ExitUsage, errors.New("an --id is empty; leave the flag out to cancel every resend of the table")
		}
		if err := table.Cancel(ctx, id); err != nil {
			return exitFailure, err
		}
		say(in, table, "resend %s is cancelled.", id)
	}
	if len(r.ids) > 0 {
		return 0, nil
	}
	standing, err := table.Standing(ctx)
	if err == nil {
		err = table.Cancel(ctx, "")
	}
	if err != nil {
		return exitFailure, err
	}
	none := true
	for _, resend := range standing.Resends {
		if resend.Stage == checkpoint.Stored || resend.Stage == checkpoint.Sending {
			none = false
			say(in, table, "resend %s is cancelled.", resend.ID)
		}
	}
	if none {
		say(in, table, "no resend was under way.")
	}
	return 0, nil
}
