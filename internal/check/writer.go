package check

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// writer is an output whose settings are valid.
type writer struct {
	output pipeline.Component
	tables []string
	parsed *pipeline.Parsed
	client *servicenow.Client
}

type writerCheck func(*checker, context.Context, writer)

// writerChecks log in, and try what is particular to each output. One that reads no table logs in by its own API, which may be
// all that a gateway passes.
var writerChecks = map[string]writerCheck{
	"servicenow_event":      (*checker).eventWriter,
	"servicenow_cmdb":       (*checker).cmdbWriter,
	"servicenow_import_set": afterRead((*checker).importWriter),
	"servicenow_table":      afterRead((*checker).tableWriter),
	"servicenow_attachment": afterRead((*checker).attachmentWriter),
}

// afterRead logs in by reading the output's table.
func afterRead(check writerCheck) writerCheck {
	return func(c *checker, ctx context.Context, w writer) {
		if c.login(ctx, w.output, w.client, w.tables[0]) {
			check(c, ctx, w)
		}
	}
}

func (c *checker) writer(ctx context.Context, output pipeline.Component) {
	w, err := c.parseWriter(output)
	if err != nil {
		c.add(Failed, "settings", output.String(), "%v", err)
		return
	}
	defer w.client.Close()
	writerChecks[output.Name](c, ctx, w)
}

func (c *checker) parseWriter(output pipeline.Component) (w writer, err error) {
	if w.parsed, err = output.Parse(output.Writer().Spec()); err != nil {
		return w, err
	}
	conf, tables, err := output.Writer().Describe(w.parsed)
	settings, warnings, connectionErr := connection.Parse(w.parsed)
	if err = errors.Join(err, connectionErr); err != nil {
		return w, err
	}
	c.warn("settings", output.String(), warnings)
	for _, label := range []string{conf.SuccessOutput, conf.ErrorOutput} {
		if label != "" && !c.file.HasResource("output", label) {
			c.add(Failed, "settings", output.String(), "its reports go to %q, which is not under output_resources; add it there", label)
		}
	}
	w.output, w.tables = output, tables
	w.client, err = servicenow.New(settings)
	return w, err
}
