// Package preview is the command that shows a pipeline's first messages.
package preview

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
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
	// pipePatience is how long a pipe may stay silent. Supervisors and ssh leave one open that nothing will come through.
	pipePatience = 2 * time.Second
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
			"on a first run, and topics from their oldest records. A ServiceNow output makes its look-ups or a dry run, and sends no write.",
		Flags: []cli.Flag{
			&cli.IntFlag{Name: "count", Aliases: []string{"n"}, Destination: &f.count, DefaultText: fmt.Sprint(defaultCount, ", or all with --stdin"),
				Usage: "show `N` messages of each table or input"},
			&cli.GenericFlag{Name: "table", Value: &f.tables, Usage: "only the table with this `ALIAS`; may be repeated"},
			&cli.StringFlag{Name: "start-from", Destination: &f.startFrom,
				Usage: "read tables from `TIME`, or from the beginning, whatever their start_from"},
			&cli.BoolFlag{Name: "stdin", Destination: &f.fromStdin,
				Usage: "take messages from standard input, one on each line, instead of the input; a writer takes piped ones without it"},
			&cli.GenericFlag{Name: "meta", Value: &f.metadata,
				Usage: "give each message from standard input the metadata `KEY=VALUE`; may be repeated"},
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
	if options.Given, err = f.given(file, in.Stderr); err != nil {
		return pipelinecli.ExitUsage, err
	} else if options.Given != nil {
		options.Count = cmp.Or(f.count, preview.MaxRead)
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
	case f.fromStdin && (len(f.tables) > 0 || f.startFrom != ""):
		return options, errors.New("--stdin reads no table; remove --table and --start-from")
	case f.startFrom != "":
		start, err := capture.ParseStart(f.startFrom)
		if options.Start = &start; err != nil {
			return options, fmt.Errorf("--start-from: %w", err)
		}
	}
	return options, nil
}

// given returns the messages on standard input, or nil if the pipeline's own input is to be read.
func (f *flags) given(file *pipeline.File, log io.Writer) (pipeline.Feed, error) {
	stdin, wanted := bufio.NewReader(os.Stdin), f.fromStdin
	if !wanted && file.Writes() && len(file.Components("input", "stdin")) == 0 && len(f.tables) == 0 && f.startFrom == "" {
		wanted = isPipedIn(stdin, log)
	}
	if !wanted {
		if len(f.metadata) > 0 {
			return nil, errors.New("--meta is for messages from standard input; add --stdin")
		}
		return nil, nil
	}
	metadata := map[string]string{}
	for _, pair := range f.metadata {
		key, value, found := strings.Cut(pair, "=")
		if !found || key == "" {
			return nil, errors.New("--meta takes KEY=VALUE, as in operation=upsert")
		}
		metadata[key] = value
	}
	bodies, err := preview.ReadBodies(stdin)
	if err != nil {
		return nil, fmt.Errorf("standard input: %w", err)
	}
	return pipeline.FeedOf(bodies, metadata), nil
}

// isPipedIn reports whether standard input is no terminal, and has something to read.
func isPipedIn(stdin *bufio.Reader, log io.Writer) bool {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeCharDevice != 0 {
		return false
	}
	hasData := make(chan bool, 1)
	go func() {
		_, err := stdin.Peek(1)
		hasData <- err == nil
	}()
	select {
	case has := <-hasData:
		return has
	case <-time.After(pipePatience):
		pipeline.Log{To: log}.Warnf("Nothing came on standard input within %v, so the pipeline's input is read; --stdin waits for it.", pipePatience)
		return false
	}
}
