// Package check tries everything that a pipeline or a replication file needs, and says how to mend what fails. It only reads
// from the instance.
package check

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// A person is waiting, so nothing is given as long as a pipeline would give it.
const instancePatience, brokerPatience = time.Minute, 10 * time.Second

type checker struct {
	*Report
	file *pipeline.File
	// logins holds, for each instance and user, whether a login has worked.
	logins map[string]bool
	// unreachable holds the seeds of the Kafka clusters that have not answered, which are not waited for twice.
	unreachable map[string]bool
}

// Run checks the pipeline at path, which load reads. It passes each finding to found as it is made.
func Run(ctx context.Context, path string, load func() (*pipeline.File, error), found func(Finding)) *Report {
	c := &checker{Report: &Report{found: found}, logins: map[string]bool{}, unreachable: map[string]bool{}}
	file, err := load()
	if !c.verdict("pipeline", path, err, "lints") {
		return c.Report
	}
	c.file = file
	ctx = servicenow.OutsideBudget(ctx) // A budget that is too small has to be reported, not waited for.
	c.traps()
	var sources []*pipeline.Source
	for _, input := range c.file.Components("input", "servicenow_table") {
		if source, err := c.file.Source(input); err != nil {
			c.add(Failed, "settings", input.String(), "%v", err)
		} else {
			sources = append(sources, source)
			c.reader(ctx, source)
		}
	}
	for _, output := range c.file.Writers() {
		c.writer(ctx, output)
	}
	c.downloaders(ctx)
	c.copying(ctx, sources)
	// Last, because a cache whose login is refused ends the process soon after.
	for _, source := range sources {
		c.cache(ctx, source)
	}
	return c.Report
}
