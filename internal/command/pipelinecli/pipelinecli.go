// Package pipelinecli holds what the commands that take a pipeline file have in common.
package pipelinecli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// ExitUsage is the exit code for a command line that cannot be followed.
const ExitUsage = 2

// List is a flag that may be repeated.
type List []string

// Set adds a value.
func (l *List) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func (l *List) String() string { return strings.Join(*l, ", ") }

// Invocation is one run of a command on a pipeline.
type Invocation struct {
	Path           string
	Stdout, Stderr io.Writer

	resourceFiles List
}

// Load reads the pipeline.
func (in *Invocation) Load() (*pipeline.File, error) {
	return pipeline.Load(in.Path, in.resourceFiles)
}

// Command completes a command whose one argument is a pipeline, and whose flags may come before or after it. The flags
// need a Destination. run returns the exit code, and an error to print.
func Command(command *cli.Command, run func(context.Context, *Invocation) (int, error)) *cli.Command {
	var in Invocation
	flags := append([]cli.Flag{
		// This one is here for the help: env files are loaded before any command starts.
		&cli.GenericFlag{Name: "env-file", Aliases: []string{"e"}, Value: new(List), Usage: "take environment variables from `FILE`, as run does"},
		&cli.GenericFlag{Name: "resources", Aliases: []string{"r"}, Value: &in.resourceFiles, Usage: "take further resources from `FILE`, as run does"},
	}, command.Flags...)
	command.Flags, command.ArgsUsage = flags, "PIPELINE"
	command.SkipFlagParsing, command.HideHelpCommand = true, true
	command.Action = func(c *cli.Context) error {
		arguments, err := parse(flags, c.Args().Slice())
		switch {
		case errors.Is(err, flag.ErrHelp):
			cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, command)
			return nil
		case err == nil && len(arguments) != 1:
			err = fmt.Errorf("give one pipeline file, not %d arguments", len(arguments))
		}
		if err != nil {
			return cli.Exit(fmt.Sprintf("%v; see `%s --help`", err, command.HelpName), ExitUsage)
		}
		in.Path, in.Stdout, in.Stderr = arguments[0], c.App.Writer, c.App.ErrWriter

		ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends the process at once.
		code, err := run(ctx, &in)
		switch {
		case err != nil:
			return cli.Exit(err.Error(), code)
		case code != 0:
			return cli.Exit("", code)
		}
		return nil
	}
	return command
}

func parse(flags []cli.Flag, args []string) (arguments []string, err error) {
	set := flag.NewFlagSet("", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range flags {
		if err := f.Apply(set); err != nil {
			return nil, err
		}
	}
	for {
		if err := set.Parse(args); err != nil || set.NArg() == 0 {
			return arguments, err
		}
		arguments, args = append(arguments, set.Arg(0)), set.Args()[1:]
	}
}

// WriteJSON prints a value for both people and programs.
func WriteJSON(to io.Writer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
