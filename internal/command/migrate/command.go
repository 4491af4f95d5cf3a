// Package migrate is the command that turns a Kafka Connect connector's config into a pipeline.
package migrate

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/migrate"
	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	startFlag = "start-from"
	usage     = "snconnect migrate [--start-from TIME] FILE"
	// exitFlagged says that a pipeline was written, and that a person has to finish it.
	exitFlagged = 2
)

// Command returns `snconnect migrate`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "migrate",
		Usage:     "Turn the config of a ServiceNow connector for Kafka Connect, or of Replicator, into a pipeline",
		ArgsUsage: "FILE",
		Description: "FILE is JSON as the Connect REST API returns it, a bare JSON map, a .properties file, or a resource of Strimzi\n" +
			"or Confluent for Kubernetes; - is standard input.\n" +
			"The pipeline goes to standard output, with secrets replaced by environment variables.\n" +
			"Exit 0: done. 1: bad input, and nothing written. 2: written, with TO DO items to settle first.",
		HideHelpCommand: true,
		Flags: []cli.Flag{&cli.StringFlag{
			Name:  startFlag,
			Usage: "the cutover `TIME`: beginning, now, or a date or time, in UTC unless it has an offset",
		}},
		Action: run,
	}
}

func run(cmd *cli.Context) error {
	path, help, err := parseArguments(cmd)
	if err != nil {
		return fmt.Errorf("%w; usage: %s", err, usage)
	}
	if help {
		cli.HelpPrinter(cmd.App.Writer, cli.CommandHelpTemplate, cmd.Command)
		return nil
	}
	opts := migrate.Options{Today: time.Now()}
	if cmd.IsSet(startFlag) {
		// An unset shell variable would otherwise mean the beginning, and send every row again.
		if strings.TrimSpace(cmd.String(startFlag)) == "" {
			return errors.New("--start-from is empty: give beginning, now, or a date or time")
		}
		start, err := capture.ParseStart(cmd.String(startFlag))
		if err != nil {
			return fmt.Errorf("--start-from: %w", err)
		}
		opts.Start = &start
	}

	var data []byte
	if path == "-" {
		path = "standard input"
		data, err = io.ReadAll(io.LimitReader(os.Stdin, migrate.MaxConfigBytes+1))
	} else {
		data, err = userfile.Read(path, migrate.MaxConfigBytes)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	done, err := migrate.Translate(data, opts)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if _, err := io.WriteString(cmd.App.Writer, done.Pipeline); err != nil {
		return fmt.Errorf("cannot write the pipeline: %w", err)
	}
	fmt.Fprint(os.Stderr, done.Summary)
	if done.Flagged {
		return cli.Exit("Settle each TO DO before running the pipeline.", exitFlagged)
	}
	return nil
}

// parseArguments also reads the flags after FILE, where the flag package stops.
func parseArguments(cmd *cli.Context) (path string, help bool, err error) {
	args := cmd.Args().Slice()
	if len(args) == 0 {
		return "", false, errors.New("name the connector's config file, or - for standard input")
	}
	for path, args = args[0], args[1:]; len(args) > 0; args = args[1:] {
		name, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		switch {
		case !strings.HasPrefix(args[0], "-") || name == "":
			return "", false, errors.New("migrate takes one file at a time, and a time with a space in it needs quotes")
		case name == "help" || name == "h":
			return path, true, nil
		case name != startFlag:
			return "", false, fmt.Errorf("there is no flag --%s", name)
		case !joined && len(args) == 1:
			return "", false, errors.New("--start-from needs a time")
		case !joined:
			value, args = args[1], args[1:]
		}
		if err := cmd.Set(startFlag, value); err != nil {
			return "", false, err
		}
	}
	return path, false, nil
}
