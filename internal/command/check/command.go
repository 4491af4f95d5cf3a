// Package check is the command that tries everything a pipeline needs, and says how to mend what fails. It only reads
// from the instance.
package check

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	exitFailure = 1
	// A person is waiting, so nothing is given as long as a pipeline would give it.
	instancePatience, brokerPatience = time.Minute, 10 * time.Second
)

type status string

const (
	ok      status = "ok"
	warning status = "warning"
	failed  status = "failed"
)

// result is one line of the report.
type result struct {
	Status  status `json:"status"`
	Check   string `json:"check"`
	Subject string `json:"subject"`
	// Detail names the cause and the remedy, unless all is well.
	Detail string `json:"detail"`
}

type checker struct {
	file    *pipeline.File
	results []result
	// live gets each result as it comes.
	live io.Writer
	// logins holds, for each instance and user, whether a login has worked.
	logins map[string]bool
}

// Command returns `snconnect check`.
func Command() *cli.Command {
	var asJSON bool
	return pipeline.Command(&cli.Command{
		Name:        "check",
		Usage:       "Try the login, tables, rights, cache and brokers that a pipeline needs",
		Description: "Changes nothing on the instance, and stops at the first refused login. Exits 0 unless a check failed.",
		Flags:       []cli.Flag{&cli.BoolFlag{Name: "json", Destination: &asJSON, Usage: "print JSON"}},
	}, func(ctx context.Context, in *pipeline.Invocation) (int, error) {
		c := &checker{live: in.Stdout, logins: map[string]bool{}}
		if asJSON {
			c.live = io.Discard
		}
		c.run(ctx, in)
		failures := c.count(failed)
		_, _ = fmt.Fprintf(c.live, "\n%d passed, %s, %d failed\n", c.count(ok), english.Plural(c.count(warning), "warning", ""), failures)
		if asJSON {
			encoder := json.NewEncoder(in.Stdout)
			encoder.SetIndent("", "  ")
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(struct {
				OK     bool     `json:"ok"`
				Checks []result `json:"checks"`
			}{failures == 0, c.results}); err != nil {
				return exitFailure, err
			}
		}
		return min(failures, exitFailure), nil
	})
}

func (c *checker) run(ctx context.Context, in *pipeline.Invocation) {
	var err error
	if c.file, err = in.Load(); !c.verdict("pipeline", in.Path, err, "lints") {
		return
	}
	c.traps()
	var sources []*pipeline.Source
	for _, input := range c.file.Components("input", "servicenow_table") {
		if source, err := c.file.Source(input); err != nil {
			c.add(failed, "settings", input.String(), "%v", err)
		} else {
			sources = append(sources, source)
			c.reader(ctx, source)
		}
	}
	for _, output := range c.file.Components("output", "servicenow_table") {
		c.writer(ctx, output)
	}
	c.kafka(ctx, sources)
	c.hermes(ctx)
	// Last, because a cache whose login is refused ends the process soon after.
	for _, source := range sources {
		c.cache(ctx, source)
	}
}

// add leaves out a repeat, as when two outputs name the same brokers.
func (c *checker) add(s status, check, subject, format string, args ...any) {
	r := result{Status: s, Check: check, Subject: subject, Detail: fmt.Sprintf(format, args...)}
	if slices.Contains(c.results, r) {
		return
	}
	c.results = append(c.results, r)
	sign := map[status]string{ok: "✓", warning: "!", failed: "✗"}[s]
	_, _ = fmt.Fprintf(c.live, "%s %-12s%s: %s\n", sign, check, subject, strings.ReplaceAll(r.Detail, "\n", "\n    "))
}

// verdict reports err, or else the good news.
func (c *checker) verdict(check, subject string, err error, format string, args ...any) bool {
	if err != nil {
		c.add(failed, check, subject, "%v", err)
	} else {
		c.add(ok, check, subject, format, args...)
	}
	return err == nil
}

func (c *checker) count(s status) (n int) {
	for _, r := range c.results {
		if r.Status == s {
			n++
		}
	}
	return n
}
