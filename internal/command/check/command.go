// Package check is the command that tries everything that a pipeline or a replication file needs.
package check

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/check"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/components/kafka"
	"github.com/snconnect/snconnect/internal/replicate"
)

const exitFailure = 1

var signs = map[check.Status]string{check.OK: "✓", check.Warning: "!", check.Failed: "✗"}

// Command returns `snconnect check`.
func Command() *cli.Command {
	var asJSON bool
	return pipelinecli.Command(&cli.Command{
		Name:  "check",
		Usage: "Try the login, tables, rights, cache and brokers that a pipeline or a replication file needs",
		Description: "Changes nothing on the instance, and stops at the first refused login. Exits 0 unless a check failed.\n" +
			"Given a replication file, it tries Hermes, each cluster, and the source, group and destination of each active replication.",
		Flags: []cli.Flag{&cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON"}},
	}, func(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
		text := in.Stdout
		if asJSON {
			text = io.Discard
		}
		show := func(f check.Finding) {
			_, _ = fmt.Fprintf(text, "%s %-12s%s: %s\n", signs[f.Status], f.Check, f.Subject, strings.ReplaceAll(f.Detail, "\n", "\n    "))
		}
		var report *check.Report
		if replicate.IsFile(in.Path) {
			report = check.RunReplications(ctx, in.Path, in.LoadReplications, kafka.CheckSettings, show)
		} else {
			report = check.Run(ctx, in.Path, in.Load, show)
		}
		failures, warnings := report.Count(check.Failed), english.Plural(report.Count(check.Warning), "warning", "")
		_, _ = fmt.Fprintf(text, "\n%d passed, %s, %d failed\n", report.Count(check.OK), warnings, failures)
		if asJSON {
			err := pipelinecli.WriteJSON(in.Stdout, struct {
				OK     bool            `json:"ok"`
				Checks []check.Finding `json:"checks"`
			}{failures == 0, report.Findings})
			if err != nil {
				return exitFailure, err
			}
		}
		return min(failures, exitFailure), nil
	})
}
