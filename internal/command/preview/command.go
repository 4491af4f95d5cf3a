// Package preview is the command that shows a pipeline's first messages.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/preview"
)

const (
	exitFailure    = 1
	defaultCount   = 10
	defaultTimeout = 30 * time.Second
)

type flags struct {
	count                      int
	tables, metadata           pipelinecli.List
	startFrom                  string
	timeout                    time.Duration
	fromStdin, callOut, asJSON bool
}

// Command returns `snconnect preview`.
func Command() *cli.Command {
	var f flags
	return pipelinecli.Command(&cli.Command{
		Name:  "preview",
		Usage: "Show a pipeline's first messages, or the requests that it would send, and change nothing",
		Description: "Opens no checkpoint and no output, and joins no consumer group, so the pipeline may be running. Tables are read as\n" +
			"on a first run, and topics from their oldest records. A ServiceNow output makes its look-ups and sends no write.",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "count", Aliases: []string{"n"}, Destination: &f.count, DefaultText: fmt.Sprint(defaultCount, ", or all with --stdin"),
				Usage: "show `N` messages of each table or input"},
			&cli.GenericFlag{Name: "table", Value: &f.tables, Usage: "only the table with this `ALIAS`; may be repeated"},
			&cli.StringFlag{Name: "start-from", Destination: &f.startFrom,
				Usage: "read tables from `TIME`, or from the beginning, whatever their start_from"},
			&cli.BoolFlag{Name: "stdin", Destination: &f.fromStdin,
				Usage: "take messages from standard input, one on each line, instead of the input"},
			&cli.GenericFlag{Name: "meta", Value: &f.metadata,
				Usage: "with --stdin, give each message the metadata `KEY=VALUE`; may be repeated"},
			&cli.BoolFlag{Name: "call-out", Destination: &f.callOut,
				Usage: "also run command, subprocess and http processors that may change something"},
			&cli.DurationFlag{Name: "timeout", Destination: &f.timeout, Value: defaultTimeout,
				Usage: "how long to wait for the input, or for look-ups"},
			&cli.BoolFlag{Name: "json", Destination: &f.asJSON, Usage: "print JSON"},
		},
	}, f.run)
}

func (f *flags) run(ctx context.Context, in *pipelinecli.Invocation) (int, error) {
	options, err := f.options()
	if err != nil {
		return pipelinecli.ExitUsage, err
	}
	file, err := in.Load()
	if err != nil {
		return exitFailure, err
	}
	messages := []preview.Message{}
	var printErr error
	options.Log, options.Show = in.Stderr, func(m preview.Message) {
		if f.asJSON {
			messages = append(messages, m)
		} else {
			_, printErr = fmt.Fprintln(in.Stdout, describe(m))
		}
	}
	err = preview.Run(ctx, file, options)
	if f.asJSON {
		printErr = pipelinecli.WriteJSON(in.Stdout, struct {
			Messages []preview.Message `json:"messages"`
		}{messages})
	}
	if err = cmp.Or(err, printErr); err != nil {
		return exitFailure, err
	}
	return 0, nil
}

func (f *flags) options() (preview.Options, error) {
	options := preview.Options{Count: cmp.Or(f.count, defaultCount), Tables: f.tables, CallOut: f.callOut, Timeout: f.timeout}
	switch {
	case f.count < 0 || f.count > preview.MaxRead:
		return options, fmt.Errorf("--count must be from 1 to %d", preview.MaxRead)
	case f.timeout <= 0:
		return options, errors.New("--timeout must be above zero, as in 30s")
	case len(f.metadata) > 0 && !f.fromStdin:
		return options, errors.New("--meta is for messages from standard input; add --stdin")
	case f.fromStdin && (len(f.tables) > 0 || f.startFrom != ""):
		return options, errors.New("--stdin reads no table; remove --table and --start-from")
	case f.startFrom != "":
		start, err := capture.ParseStart(f.startFrom)
		if options.Start = &start; err != nil {
			return options, fmt.Errorf("--start-from: %w", err)
		}
	case f.fromStdin:
		var err error
		options.Count = cmp.Or(f.count, preview.MaxRead)
		options.Given, err = f.given()
		return options, err
	}
	return options, nil
}

func (f *flags) given() (pipeline.Feed, error) {
	metadata := map[string]string{}
	for _, pair := range f.metadata {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, errors.New("--meta takes KEY=VALUE, as in operation=upsert")
		}
		metadata[key] = value
	}
	bodies, err := preview.ReadBodies(os.Stdin)
	if err != nil {
		return nil, fmt.Errorf("standard input: %w", err)
	}
	return pipeline.FeedOf(bodies, metadata), nil
}
