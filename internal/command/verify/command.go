// Package verify is the command that compares an instance's tables with the topics that a pipeline writes, or the two ends of
// each replication in a replication file.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/verify"
)

const (
	exitEqual, exitLoss, exitUnknown = 0, 1, 3
	// gcPercent keeps the peak near the size of the index, which has no pointers and so is cheap to mark.
	gcPercent = 20
)

var exitCodes = map[string]int{verify.VerdictEqual: exitEqual, verify.VerdictLoss: exitLoss, verify.VerdictUnknown: exitUnknown}

// options holds the flags. Those that are not used as they are given are parsed into Options.
type options struct {
	verify.Options
	aliases, ids                   pipelinecli.List
	replications, clusters         pipelinecli.List
	evidence, ghosts               string
	sinceText, untilText, waitText string
	repair, yes, json              bool
}

// Command returns `snconnect verify`.
func Command() *cli.Command {
	var o options
	return pipelinecli.Command(&cli.Command{
		Name:  "verify",
		Usage: "Compare the instance with the pipeline's topics or a dump, or both ends of each replication",
		Description: "Finds rows that are missing or stale, and ghosts: records of rows that have gone.\n" +
			"Given a replication file, it names each record of the last 24 hours, or of --since to --until, that is not in its destination.\n" +
			"Exits 0 when they are equal, 1 on a loss, 2 on a mistake in the command or its files, and 3 when it could not tell.",
		Flags: []cli.Flag{
			&cli.GenericFlag{Name: "id", Value: &o.ids, Usage: "say where the row with this `SYS_ID_OR_NUMBER` is, and why; may be repeated"},
			&cli.BoolFlag{Name: "json", Destination: &o.json, Usage: "print the result as JSON, as --evidence - does"},
			&cli.StringFlag{Name: "dump", Destination: &o.Dump, Usage: "compare with `FILE` (- for standard input) instead of the topics: lines of id, stamp and optional mod count"},
			&cli.StringFlag{Name: "evidence", Destination: &o.evidence, Usage: "write the result as JSON to `FILE` (- for standard output)"},
			&cli.StringFlag{Name: "since", Destination: &o.sinceText, Usage: "only rows or records stamped at `TIME` or later; or beginning, to look before start_from"},
			&cli.StringFlag{Name: "until", Destination: &o.untilText, Usage: "only rows or records stamped at `TIME` or earlier"},
			&cli.GenericFlag{Name: "table", Value: &o.aliases, Usage: "only the table with this `ALIAS`; may be repeated"},
			&cli.GenericFlag{Name: "replication", Value: &o.replications, Usage: "only the replications with this `TOPIC` or name; may be repeated"},
			&cli.GenericFlag{Name: "cluster", Value: &o.clusters, Usage: "only the replications of the cluster with this `NAME`; may be repeated"},
			&cli.BoolFlag{Name: "content", Destination: &o.Content, Usage: "compare values too, which finds changes that left the stamp alone"},
			&cli.StringFlag{Name: "ghosts", Destination: &o.ghosts, Value: "auto", Usage: "`WHICH` records of rows that have gone are a loss: auto (those that the pipeline should have deleted), all or none"},
			&cli.StringFlag{Name: "wait", Destination: &o.waitText, Usage: "give a running reader this `DURATION` to deliver recent changes; a replication gets 5s (default: two polls and 5s)"},
			&cli.BoolFlag{Name: "repair", Destination: &o.repair, Usage: "send missing and stale rows again and delete ghosts, through the running reader or else through the pipeline"},
			&cli.BoolFlag{Name: "live", Destination: &o.OnlyLive, Usage: "repair only through a running reader, and never take a silent one for stopped; for scheduled runs"},
			&cli.BoolFlag{Name: "yes", Aliases: []string{"y"}, Destination: &o.yes, Usage: "repair without asking; it asks only on a terminal"},
		},
	}, o.run)
}

func (o *options) parse() error {
	o.Aliases, o.Ghosts = o.aliases, verify.GhostPolicy(o.ghosts)
	if !slices.Contains([]verify.GhostPolicy{verify.AutoGhosts, verify.AllGhosts, verify.NoGhosts}, o.Ghosts) {
		return fmt.Errorf("--ghosts %q is not auto, all or none", o.ghosts)
	}
	if err := o.checkCombination(); err != nil {
		return err
	}
	if o.json {
		o.evidence = "-"
	}
	if strings.EqualFold(o.sinceText, "beginning") {
		o.Since = new(servicenow.Beginning)
	} else if o.sinceText != "" {
		at, err := capture.ParseTime(o.sinceText)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		o.Since = new(servicenow.StampOf(at))
	}
	if o.untilText != "" && !strings.EqualFold(o.untilText, "now") {
		at, err := capture.ParseTime(o.untilText)
		if err != nil {
			return fmt.Errorf("--until: %w", err)
		}
		o.Before = new(servicenow.StampOf(at) + 1)
	}
	if o.Since != nil && o.Before != nil && *o.Since >= *o.Before {
		return errors.New("--since is later than --until, so nothing would be compared")
	}
	if o.waitText != "" {
		wait, err := time.ParseDuration(o.waitText)
		if o.Wait = &wait; err != nil || wait < 0 {
			return fmt.Errorf("--wait %q is not a duration; write a number and a unit, such as 30s or 10m", o.waitText)
		}
	}
	return nil
}

func (o *options) checkCombination() error {
	switch {
	case o.Content && o.Dump != "":
		return errors.New("--content needs the topics, since a dump holds no values")
	case o.json && o.evidence != "" && o.evidence != "-":
		return errors.New("--json prints what --evidence writes to a file; give one of them")
	case o.OnlyLive && !o.repair:
		return errors.New("--live says how to repair; add --repair")
	case len(o.ids) > 0 && o.repair:
		return errors.New("--id only says where a row is; `snconnect resend --id` sends it again")
	case len(o.ids) > 0 && o.sinceText+o.untilText != "":
		return errors.New("--id finds a row whatever its stamp; leave out --since and --until")
	}
	return nil
}

func (o *options) run(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	if replicate.IsFile(in.Path) {
		return o.runReplications(ctx, in)
	}
	if err := o.parse(); err != nil {
		return pipelinecli.ExitUsage, err
	}
	file, err := in.Load()
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	if len(o.replications)+len(o.clusters) > 0 {
		return pipelinecli.ExitUsage, errors.New("--replication and --cluster are for a replication file; in a pipeline, --table chooses")
	}
	out, evidence, closeEvidence, err := o.outputs(in)
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	defer closeEvidence()

	o.Log, o.Progress = in.Stderr, newProgress()
	if len(o.ids) > 0 {
		result, err := verify.Trace(ctx, file, o.Options, o.ids)
		return o.finish(evidence, result, result.Verdict, err, func() { printTrace(out, result) })
	}
	if o.repair {
		o.Repair = confirmRepair(out, in.Stderr, o.yes)
	}
	result, err := verify.Run(ctx, file, o.Options)
	return o.finish(evidence, result, result.Verdict, err, func() { printReport(out, result) })
}

// outputs returns where the summary and the evidence go. A file is opened now, so that a bad path costs no scan, and an older
// verdict does not outlive a run that fails.
func (o *options) outputs(in *pipelinecli.Invocation) (summary, evidence io.Writer, closeEvidence func(), err error) {
	switch o.evidence {
	case "":
		return in.Stdout, io.Discard, func() {}, nil
	case "-":
		return in.Stderr, in.Stdout, func() {}, nil
	}
	f, err := createEvidence(o.evidence, in.Path, o.Dump)
	if err != nil {
		return nil, nil, nil, fmt.Errorf("--evidence: %w", err)
	}
	return in.Stdout, f, func() { _ = f.Close() }, nil
}

// finish prints a result, unless the failure is the user's mistake. Any other is among the result's doubts.
func (o *options) finish(evidence io.Writer, result any, verdict string, failure error, summarise func()) (int, error) {
	_, isUsage := errors.AsType[verify.UsageError](failure)
	if !isUsage {
		summarise()
	}
	if o.evidence != "" {
		if err := pipelinecli.WriteJSON(evidence, result); err != nil {
			return exitUnknown, fmt.Errorf("cannot write the evidence: %w", err)
		}
	}
	if isUsage {
		return pipelinecli.ExitUsage, failure
	}
	return exitCodes[verdict], nil
}

func createEvidence(path string, inputs ...string) (*os.File, error) {
	if existing, err := os.Stat(path); err == nil {
		for _, input := range inputs {
			if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
				return nil, fmt.Errorf("that would overwrite %s; name another file", input)
			}
		}
	}
	return os.Create(path)
}
