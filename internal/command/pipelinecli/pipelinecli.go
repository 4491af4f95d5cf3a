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
	"unicode"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/replicate"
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

// LoadReplications reads a replication file, for the commands that take one in place of a pipeline.
func (in *Invocation) LoadReplications() (*replicate.File, error) {
	if len(in.resourceFiles) > 0 {
		return nil, errors.New("--resources is for a pipeline, and a replication file has no resources; leave it out")
	}
	return replicate.Load(in.Path)
}

// Command completes a command whose one argument is a pipeline, and whose flags may come before or after it. The flags
// need a Destination. run returns the exit code, and an error to print.
func Command(command *cli.Command, run func(context.Context, *Invocation) (int, error)) *cli.Command {
	var in Invocation
	command.ArgsUsage = "PIPELINE"
	command.Flags = append([]cli.Flag{
		&cli.GenericFlag{Name: "resources", Aliases: []string{"r"}, Value: &in.resourceFiles, Usage: "take further resources from `FILE`, as run does"},
	}, command.Flags...)
	return WithArguments(command, func(ctx context.Context, call Call) (int, error) {
		if len(call.Arguments) != 1 {
			return call.Misuse("give one pipeline file, not %d arguments", len(call.Arguments))
		}
		in.Path, in.Stdout, in.Stderr = call.Arguments[0], call.Stdout, call.Stderr
		return run(ctx, &in)
	})
}

// Call is one run of a command.
type Call struct {
	Arguments      []string
	Stdout, Stderr io.Writer

	helpName string
}

// Misuse returns the exit code and the error for a command line that cannot be followed.
func (c Call) Misuse(format string, args ...any) (int, error) {
	return ExitUsage, fmt.Errorf("%s; see `%s --help`", fmt.Sprintf(format, args...), c.helpName)
}

// WithArguments is Command for one that takes something other than a pipeline.
func WithArguments(command *cli.Command, run func(context.Context, Call) (int, error)) *cli.Command {
	flags := append([]cli.Flag{
		// This one is here for the help: env files are loaded before any command starts.
		&cli.GenericFlag{Name: "env-file", Aliases: []string{"e"}, Value: new(List), Usage: "take environment variables from `FILE`, as run does"},
	}, command.Flags...)
	command.Flags, command.SkipFlagParsing, command.HideHelpCommand = flags, true, true
	command.Action = func(c *cli.Context) error {
		arguments, err := parse(flags, c.Args().Slice())
		call := Call{Arguments: arguments, Stdout: c.App.Writer, Stderr: c.App.ErrWriter, helpName: command.HelpName}
		switch {
		case errors.Is(err, flag.ErrHelp):
			cli.HelpPrinter(c.App.Writer, cli.CommandHelpTemplate, command)
			return nil
		case err != nil:
			return exit(call.Misuse("%v", err))
		}
		ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // A second signal ends the process at once.
		return exit(run(ctx, call))
	}
	return command
}

func exit(code int, err error) error {
	switch {
	case err != nil:
		return cli.Exit(err.Error(), code)
	case code != 0:
		return cli.Exit("", code)
	}
	return nil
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

// Printable replaces what a terminal would act on instead of showing, line ends included.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
