// Package migrate is the command that turns a Kafka Connect connector's config into a pipeline or a replication file.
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
	startFlag        = "start-from"
	replicationsFlag = "replications"
	usage            = "snconnect migrate [--start-from TIME] FILE, or with --replications FILE..."
	// exitFlagged says that a pipeline was written, and that a person has to finish it.
	exitFlagged = 2
)

// Command returns `snconnect migrate`.
func Command() *cli.Command {
	return &cli.Command{
		Name:      "migrate",
		Usage:     "Turn the config of a ServiceNow connector for Kafka Connect, or of Replicator, into a pipeline",
		ArgsUsage: "FILE, or with --replications FILE...",
		Description: "FILE is JSON as the Connect REST API returns it, a bare JSON map, a .properties file, or a resource of Strimzi\n" +
			"or Confluent for Kubernetes; - is standard input.\n" +
			"The pipeline goes to standard output, with secrets replaced by environment variables.\n" +
			"Exit 0: done. 1: bad input, and nothing written. 2: written, with TO DO items to settle first.",
		HideHelpCommand: true,
		Flags: []cli.Flag{&cli.StringFlag{
			Name:  startFlag,
			Usage: "the cutover `TIME`: beginning, now, or a date or time, in UTC unless it has an offset",
		}, &cli.BoolFlag{
			Name:  replicationsFlag,
			Usage: "turn one or more Replicator configs into one file for snconnect replicate, keeping their consumer groups",
		}},
		Action: run,
	}
}

func run(cmd *cli.Context) error {
	paths, help, err := parseArguments(cmd)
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

	done, err := translate(paths, cmd.Bool(replicationsFlag), opts)
	if err != nil {
		return err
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

func translate(paths []string, replications bool, opts migrate.Options) (migrate.Result, error) {
	var sources []migrate.Source
	for _, path := range paths {
		source, err := read(path)
		if err != nil {
			return migrate.Result{}, fmt.Errorf("%s: %w", source.Name, err)
		}
		sources = append(sources, source)
	}
	if replications {
		return migrate.Replications(sources, opts)
	}
	done, err := migrate.Translate(sources[0].Data, opts)
	if err != nil {
		return done, fmt.Errorf("%s: %w", sources[0].Name, err)
	}
	return done, nil
}

func read(path string) (migrate.Source, error) {
	if path == "-" {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, migrate.MaxConfigBytes+1))
		return migrate.Source{Name: "standard input", Data: data}, err
	}
	data, err := userfile.Read(path, migrate.MaxConfigBytes)
	return migrate.Source{Name: path, Data: data}, err
}

// parseArguments also reads the flags after FILE, where the flag package stops.
func parseArguments(cmd *cli.Context) (paths []string, help bool, err error) {
	for args := cmd.Args().Slice(); len(args) > 0; args = args[1:] {
		name, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		switch {
		case len(paths) == 0 || !strings.HasPrefix(args[0], "-") || name == "":
			paths = append(paths, args[0])
			continue
		case name == "help" || name == "h":
			return nil, true, nil
		case name != startFlag && name != replicationsFlag:
			return nil, false, fmt.Errorf("there is no flag --%s", name)
		case joined:
		case name == replicationsFlag:
			value = "true"
		case len(args) == 1:
			return nil, false, errors.New("--start-from needs a time")
		default:
			value, args = args[1], args[1:]
		}
		if err := cmd.Set(name, value); err != nil {
			return nil, false, fmt.Errorf("--%s: %w", name, err)
		}
	}
	switch {
	case len(paths) == 0:
		return nil, false, errors.New("name the connector's config file, or - for standard input")
	case len(paths) > 1 && !cmd.Bool(replicationsFlag):
		return nil, false, errors.New("migrate takes one file at a time, and a time with a space in it needs quotes")
	}
	return paths, false, nil
}
