// Package fake is the command that serves a fake ServiceNow instance and, if asked, a Kafka broker and a Hermes.
package fake

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/fake"
)

// maxRows keeps a slip of the keyboard from taking all the machine's memory.
const maxRows = 10_000_000

// maxFileBytes is an instance's default limit for an attachment.
const maxFileBytes = 1 << 30

// The classes of --class-rows, and the columns that each adds.
const classes, classColumns = 50, 15

// The tables of --heavy-tables.
const (
	maxHeavyTables = 100
	heavyRowBytes  = 1_000_000
)

type config struct {
	listen, kafka    string
	caFile           string
	hermesDir        string
	settings         fake.Settings
	seeding          fake.Seeding
	seed             uint64
	churn            float64
	heavyTables      int
	classRows        int
	files, fileBytes int
}

// Command returns `snconnect fake`.
func Command() *cli.Command {
	var c config
	return &cli.Command{
		Name:  "fake",
		Usage: "Serve a fake ServiceNow instance, and optionally a Kafka broker and a Hermes, to try pipelines against",
		Description: "Prints its addresses and login as NAME=value lines once it is ready, then serves until interrupted.\n" +
			"Everything is kept in memory.",
		Flags: c.flags(),
		Action: func(cmd *cli.Context) error {
			if cmd.Args().Present() {
				return fmt.Errorf("unexpected argument %q: fake takes only flags, such as --listen 127.0.0.1:8080", cmd.Args().First())
			}
			if cmd.IsSet("hermes") && c.hermesDir == "" {
				return errors.New("--hermes is empty: name a directory for the stores, such as ./hermes")
			}
			if err := c.validate(); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context, os.Interrupt, syscall.SIGTERM)
			defer stop()
			return c.serve(ctx, cmd.App.Writer)
		},
	}
}

func (c *config) flags() []cli.Flag {
	s, latency := &c.settings, &c.settings.Latency
	return []cli.Flag{
		&cli.StringFlag{Name: "listen", Destination: &c.listen, Value: "127.0.0.1:8080", Usage: "serve the instance on `ADDR`; port 0 picks a free one, and no host means loopback"},
		&cli.StringFlag{Name: "kafka", Destination: &c.kafka, Usage: "also serve an in-memory Kafka broker on `ADDR`, such as 127.0.0.1:9092"},
		&cli.StringFlag{Name: "hermes", Destination: &c.hermesDir, Usage: "with --kafka, also serve a fake Hermes, and write its stores and a replications.yaml to `DIR`"},
		&cli.StringFlag{Name: "tls", Destination: &c.caFile, Usage: "serve the instance over HTTPS, and write the CA that clients must trust to `FILE`"},
		&cli.IntFlag{Name: "rows", Destination: &c.seeding.Rows, Value: 1000, Usage: "number of incidents; change_request and cmdb_ci get a tenth as many, up to 1000"},
		&cli.Float64Flag{Name: "churn", Destination: &c.churn, Value: 1, Usage: "changes to incidents each second; 0 for none"},
		&cli.Float64Flag{Name: "prefix-share", Destination: &c.seeding.PrefixShare, Usage: "share of the initial rows whose ids start with one prefix, from 0 to 1"},
		&cli.Float64Flag{Name: "hidden-share", Destination: &c.seeding.HiddenShare, Usage: "share of the initial rows that an ACL hides, from 0 to 1"},
		&cli.IntFlag{Name: "heavy-tables", Destination: &c.heavyTables, Usage: "number of tables, from u_heavy_1 on, with 1 MB in each row"},
		&cli.IntFlag{Name: "class-rows", Destination: &c.classRows, Usage: "number of further CIs, spread over 50 classes from u_class_1 on"},
		&cli.IntFlag{Name: "attachments", Destination: &c.files, Usage: "number of incidents that have a file attached"},
		&cli.IntFlag{Name: "attachment-bytes", Destination: &c.fileBytes, Value: 10_000, Usage: "size of each such file"},
		&cli.Uint64Flag{Name: "seed", Destination: &c.seed, Value: 1, Usage: "the same seed gives the same ids"},
		&cli.StringFlag{Name: "username", Destination: &s.Username, Value: fake.Username, Usage: "the user's name"},
		&cli.StringFlag{Name: "password", Destination: &s.Password, Value: fake.Password, Usage: "the user's password; it is printed, so never give a real one"},
		&cli.StringFlag{Name: "client-id", Destination: &s.ClientID, Value: fake.ClientID, Usage: "the OAuth client's id"},
		&cli.StringFlag{Name: "client-secret", Destination: &s.ClientSecret, Value: fake.ClientSecret, Usage: "the OAuth client's secret"},
		&cli.StringFlag{Name: "api-key", Destination: &s.APIKey, Value: fake.APIKey, Usage: "the API key"},
		&cli.DurationFlag{Name: "latency-request", Destination: &latency.PerRequest, Usage: "time that each request takes"},
		&cli.DurationFlag{Name: "latency-value", Destination: &latency.PerValue, Usage: "further time for each value that a read returns"},
		&cli.DurationFlag{Name: "latency-write", Destination: &latency.PerWrite, Usage: "further time for each record written"},
		&cli.IntFlag{Name: "slots", Destination: &latency.Slots, Usage: "requests served at once; 50 more wait and the rest get 429; 0 for no limit"},
		&cli.BoolFlag{Name: "no-gzip", Destination: &s.NoGzip, Usage: "never compress answers"},
	}
}

func (c *config) validate() error {
	var problems []error
	within := func(flag string, value, most float64) {
		if math.IsNaN(value) || value < 0 || value > most {
			problems = append(problems, fmt.Errorf("--%s must be from 0 to %.0f", flag, most))
		}
	}
	within("rows", float64(c.seeding.Rows), maxRows)
	within("class-rows", float64(c.classRows), maxRows)
	within("heavy-tables", float64(c.heavyTables), maxHeavyTables)
	within("attachments", float64(c.files), float64(max(c.seeding.Rows, 0)))
	within("attachment-bytes", float64(c.fileBytes), maxFileBytes)
	within("churn", c.churn, fake.MaxChurn)
	within("prefix-share", c.seeding.PrefixShare, 1)
	within("hidden-share", c.seeding.HiddenShare, 1)
	s, latency := c.settings, c.settings.Latency
	if min(latency.PerRequest, latency.PerValue, latency.PerWrite) < 0 || latency.Slots < 0 {
		problems = append(problems, errors.New("--slots and the --latency flags cannot be negative"))
	}
	if min(s.Username, s.Password, s.ClientID, s.ClientSecret, s.APIKey) == "" {
		problems = append(problems, errors.New("a credential cannot be empty: leave its flag out to get the default"))
	}
	if c.hermesDir != "" && c.kafka == "" {
		problems = append(problems, errors.New("--hermes needs a local broker to copy to and from: add --kafka 127.0.0.1:9092"))
	}
	return errors.Join(problems...)
}
