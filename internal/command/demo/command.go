// Package demo is the command that runs the ready-made pipelines against fakes and checks the result.
package demo

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/demo/hermesdemo"
)

// Command returns `snconnect demo`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "Run the ready-made pipelines against a fake instance and an embedded broker, and check the result",
		ArgsUsage: "[hermes]",
		Description: "Needs no network and leaves nothing behind. It ignores your SERVICENOW_* and KAFKA_* variables.\n" +
			"`demo hermes` copies a topic to and from a fake Hermes instead. The exit code is 0 if every check passed, else 1.",
		HideHelpCommand: true,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "serve", Usage: "keep running until Ctrl-C, with a console to look at, instead of checking a result"},
		},
		Action: func(cmd *cli.Context) error {
			run := runTables
			switch args := strings.Join(cmd.Args().Slice(), " "); {
			case cmd.Bool("serve") && args != "":
				return fmt.Errorf("--serve has one demo, so leave out %q", args)
			case cmd.Bool("serve"):
				run = runServe
			case args == "":
			case strings.EqualFold(args, "hermes"):
				run = hermesdemo.Run
			default:
				return fmt.Errorf("there is no demo called %q: run `snconnect demo` or `snconnect demo hermes`", args)
			}
			ctx, stop := signal.NotifyContext(cmd.Context, os.Interrupt, syscall.SIGTERM)
			defer stop()
			switch err := run(ctx, cmd.App.Writer); {
			case err == nil:
				return nil
			case ctx.Err() != nil && cmd.Err() == nil:
				return errors.New("the demo was interrupted")
			default:
				return fmt.Errorf("the demo failed: %w", err)
			}
		},
	}
}
