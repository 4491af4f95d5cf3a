// Package replicate is the `replicate` command, and the Benthos streams that it runs.
package replicate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status/live"
)

const description = `Copies topics between Hermes and one or more Kafka clusters. Each replication runs, fails and restarts by itself.

  hermes:
    instance: acme
    keystore: {path: keystore.p12, password_file: /run/secrets/hermes}
    truststore: {path: truststore.p12}
  clusters:
    - name: prod
      seed_brokers: [kafka-1:9092]
      replications:
        - {direction: to_servicenow, topic: alerts, servicenow_topic: sn_streamconnect.alerts}
        - {direction: from_servicenow, servicenow_topic: sn_streamconnect.incidents, topic: incidents, active: false}

Saving the file starts, stops or changes only what differs; after a bad edit the old set runs on. Renewed certificates are
picked up too. The commands check, status and verify take the same file.

It exits 0 after SIGTERM or Ctrl-C, and 1 if at the start the file is refused or none of its replications can be built.`

// ConsoleServer adds the console to the HTTP server behind res.
type ConsoleServer func(ctx context.Context, res *service.Resources, path string, listener pipeline.Listener) error

type command struct {
	schema  func() *service.ConfigSchema
	console ConsoleServer

	logLevel string
	settings pipelinecli.List
}

// Command returns `replicate`. It takes from `run` the defaults of the http and logger sections, and the console.
func Command(schema func() *service.ConfigSchema, console ConsoleServer) *cli.Command {
	c := &command{schema: schema, console: console}
	return pipelinecli.WithArguments(&cli.Command{
		Name: "replicate", Usage: "Run a set of Hermes replications from one file", ArgsUsage: "FILE", Description: description,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "log.level", Destination: &c.logLevel, Usage: "log at `LEVEL`: off, error, warn, info or debug"},
			&cli.GenericFlag{
				Name: "set", Aliases: []string{"s"}, Value: &c.settings,
				Usage: "set a `FIELD=VALUE` of http, logger or metrics, as in http.address=127.0.0.1:4196",
			},
		},
	}, c.run)
}

func (c *command) run(ctx context.Context, call pipelinecli.Call) (int, error) {
	if len(call.Arguments) != 1 {
		return call.Misuse("give one replication file, not %d arguments", len(call.Arguments))
	}
	file, err := replicate.Load(call.Arguments[0])
	if err != nil {
		return 1, err
	}
	sections, err := c.withFlags(file.Service)
	if err != nil {
		return call.Misuse("%v", err)
	}
	if err := c.replicate(ctx, file, sections); err != nil {
		return 1, err
	}
	return 0, nil
}

func (c *command) withFlags(sections pipeline.Value) (pipeline.Value, error) {
	for _, setting := range c.settings {
		path, text, _ := strings.Cut(setting, "=")
		names := strings.Split(path, ".")
		value, err := pipeline.ParseValue(text)
		if err != nil || !value.Exists() || !slices.Contains(replicate.ServiceFields, names[0]) {
			return sections, fmt.Errorf("--set %.60s: it takes FIELD=VALUE, for a field of http, logger or metrics", path)
		}
		for _, name := range slices.Backward(names[1:]) {
			value = pipeline.MapValue().With(name, value)
		}
		sections = sections.With(names[0], value)
		if problems := sections.Lint(); len(problems) > 0 {
			return sections, fmt.Errorf("--set %.60s: %s", path, problems[0].What)
		}
	}
	if c.logLevel != "" {
		sections = sections.With("logger", pipeline.MapValue().With("level", pipeline.TextValue(strings.ToUpper(c.logLevel))))
	}
	return sections, nil
}

func (c *command) replicate(ctx context.Context, file *replicate.File, sections pipeline.Value) error {
	server, err := newServer(c.schema(), sections)
	if err != nil {
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	defer server.close()
	log := server.res.Logger()
	set, err := replicate.Start(file, NewEngine(slog.New(logRelay{log}), server.res.Metrics()), live.Process, log)
	if err != nil {
		return err
	}
	defer set.Stop()
	if listener := sections.Listener(); listener.Enabled {
		if err := c.console(ctx, server.res, file.Path, listener); err != nil {
			return err
		}
		server.listen(ready(live.Process))
	}
	go live.Process.LogReplications(ctx, log, file.StatusInterval)
	set.Watch(ctx, file)
	log.Info("Stopping every replication")
	return nil
}
