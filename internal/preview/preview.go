// Package preview shows a pipeline's first messages as they would reach its outputs, and changes nothing.
package preview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	// MaxRead ends the search for messages that the processors let through, and is the most that can be asked for.
	MaxRead = 1000
	// hermesQuiet is taken for the end of Hermes' topics, which either of its clusters may lack.
	hermesQuiet = 8 * time.Second

	afterTimeout = "`snconnect check` may say why, or raise --timeout"
)

// Options say what to show.
type Options struct {
	// Count is how many messages to show of each table or other input.
	Count int
	// Tables are aliases; none means all.
	Tables []string
	// Start, if set, replaces each table's start_from.
	Start *capture.Start
	// Given, if set, stands in for the first input.
	Given pipeline.Feed
	// CallOut runs the processors that may change something.
	CallOut bool
	// Timeout bounds each wait for the input, and each for the processors and look-ups.
	Timeout time.Duration
	// Show gets each message. Log gets notes and warnings, from several goroutines.
	Show func(Message)
	Log  io.Writer
}

type previewer struct {
	Options
	file *pipeline.File
	log  pipeline.Log
}

// Run shows what it can, and returns the failures of the inputs and tables that it could not.
func Run(ctx context.Context, file *pipeline.File, options Options) error {
	options.Log = maskingWriter{options.Log}
	p := &previewer{Options: options, file: file, log: pipeline.Log{To: options.Log}}
	if err := p.run(ctx); err != nil {
		return errors.New(maskLogins(err.Error()))
	}
	return nil
}

func (p *previewer) run(ctx context.Context) error {
	inputs := p.file.LeafInputs()
	if p.Given != nil {
		first := append(inputs, pipeline.Component{})[0]
		return p.after(first, func(route *pipeline.Preview) error { return p.show(ctx, "standard input", p.Given, route, 0) })
	}
	if len(inputs) == 0 {
		return errors.New("the pipeline has no input; give messages on standard input, with --stdin")
	}
	if len(p.Tables) > 0 {
		sources, err := p.file.Sources()
		if err == nil {
			err = pipeline.CheckAliases(sources, p.Tables)
		}
		if err != nil {
			return err
		}
		inputs = p.file.Components("input", "servicenow_table")
	}
	var problems []error
	for _, input := range inputs {
		problems = append(problems, p.after(input, func(route *pipeline.Preview) error {
			if input.Name == "servicenow_table" {
				return p.showTables(ctx, input, route)
			}
			return p.showInput(ctx, input, route)
		}))
	}
	return errors.Join(problems...)
}

// after gives use the processors and outputs that follow an input.
func (p *previewer) after(input pipeline.Component, use func(*pipeline.Preview) error) error {
	route, err := p.file.Preview(input, pipeline.PreviewOptions{CallOut: p.CallOut, Log: p.Log})
	if err != nil {
		return err
	}
	defer route.Close()
	for _, note := range slices.Backward(route.Notes) {
		p.log.Warnf("%s", note)
	}
	return use(route)
}

func (p *previewer) showTables(ctx context.Context, input pipeline.Component, route *pipeline.Preview) error {
	source, err := p.file.Source(input)
	if err != nil {
		return fmt.Errorf("%v: %w", input, err)
	}
	defer source.Reader.Client.Close()
	var problems []error
	for _, table := range source.Reader.Tables {
		if len(p.Tables) > 0 && !slices.Contains(p.Tables, table.Alias) {
			continue
		}
		if p.Start != nil && table.FullRefresh == 0 {
			table.Start = *p.Start
		} else if table.Start.Now {
			p.log.Warnf("%s starts from now, so it has nothing to show unless it is changing; add --start-from DATE.", table.Alias)
		}
		feed, err := source.Feed(table, p.Log)
		if err == nil {
			err = p.show(ctx, table.Alias, feed, route, 0)
		}
		// Another try at a refused login would bring the account closer to being locked.
		if problems = append(problems, err); err != nil && (!source.Reader.Client.LoggedIn() || ctx.Err() != nil) {
			break
		}
	}
	return errors.Join(problems...)
}

func (p *previewer) showInput(ctx context.Context, input pipeline.Component, route *pipeline.Preview) error {
	feed, err := input.Feed(p.Log)
	if err != nil {
		return fmt.Errorf("%v: %w", input, err)
	}
	var quiet time.Duration
	if input.Name == "servicenow_hermes" {
		quiet = min(hermesQuiet, p.Timeout)
	}
	return p.show(ctx, input.String(), feed, route, quiet)
}

// show closes the feed. If quiet is not 0, so long without a message is the feed's end.
func (p *previewer) show(ctx context.Context, from string, feed pipeline.Feed, route *pipeline.Preview, quiet time.Duration) error {
	defer feed.Close()
	var waiting pipeline.Batch
	var read, shown int
	var ending string
	for shown < p.Count && read < MaxRead {
		if len(waiting) == 0 {
			var err error
			if waiting, ending, err = p.next(ctx, feed, quiet, read > 0); err != nil {
				return fmt.Errorf("%s: %w", from, err)
			} else if len(waiting) == 0 {
				break
			}
		}
		n := min(len(waiting), p.Count-shown, MaxRead-read)
		arrivals, err := p.pass(ctx, route, waiting[:n], p.Count-shown)
		if err != nil {
			return fmt.Errorf("%s: %w", from, err)
		}
		for _, arrival := range arrivals {
			p.Show(messageOf(from, arrival))
		}
		waiting, read, shown = waiting[n:], read+n, shown+len(arrivals)
	}
	p.log.Warnf("%s: read %s, and showed %d%s.", from, english.Plural(read, "message", ""), shown, ending)
	return nil
}

// next returns no messages at the end. ending completes the summary, should no more be read.
func (p *previewer) next(
	ctx context.Context, feed pipeline.Feed, quiet time.Duration, begun bool,
) (_ pipeline.Batch, ending string, _ error) {
	limit := p.Timeout
	if quiet > 0 {
		limit = quiet
	}
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		batch, err := feed.Next(bounded)
		switch timedOut := errors.Is(err, context.DeadlineExceeded); {
		case fatal.Err() != nil:
			return nil, "", fatal.Err()
		case errors.Is(err, io.EOF):
			return nil, "; there are no more", nil
		case timedOut && (begun || quiet > 0):
			return nil, fmt.Sprintf("; no more came within %v", limit), nil
		case timedOut:
			return nil, "", fmt.Errorf("no message came within %v; %s", limit, afterTimeout)
		case err != nil || len(batch) > 0:
			return batch, "; there may be more", err
		}
	}
}

func (p *previewer) pass(ctx context.Context, route *pipeline.Preview, batch pipeline.Batch, most int) ([]pipeline.Arrival, error) {
	bounded, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	arrivals, err := route.Run(bounded, batch, most)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the processors and look-ups did not finish within %v; %s", p.Timeout, afterTimeout)
	}
	return arrivals, err
}
