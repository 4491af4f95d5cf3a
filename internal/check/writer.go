package check

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// writer is an output whose settings are valid and whose user can log in.
type writer struct {
	parsed *pipeline.Parsed
	client *servicenow.Client
}

// writerChecks try what is particular to each output that logs in by reading its table.
var writerChecks = map[string]func(*checker, context.Context, writer){
	"servicenow_event":      (*checker).eventWriter,
	"servicenow_import_set": (*checker).importWriter,
	"servicenow_table":      (*checker).tableWriter,
	"servicenow_attachment": (*checker).attachmentWriter,
}

func (c *checker) writer(ctx context.Context, output pipeline.Component) {
	w, tables, err := c.parseWriter(output)
	if err != nil {
		c.add(Failed, "settings", output.String(), "%v", err)
		return
	}
	defer w.client.Close()
	if output.Name == "servicenow_cmdb" {
		c.cmdbWriter(ctx, output, w)
	} else if c.login(ctx, output, w.client, tables[0]) {
		writerChecks[output.Name](c, ctx, w)
	}
}

func (c *checker) parseWriter(output pipeline.Component) (w writer, tables []string, err error) {
	if w.parsed, err = output.Parse(output.Writer().Spec()); err != nil {
		return w, nil, err
	}
	conf, tables, err := output.Writer().Describe(w.parsed)
	settings, warnings, connectionErr := connection.Parse(w.parsed)
	if err = errors.Join(err, connectionErr); err != nil {
		return w, nil, err
	}
	c.warn("settings", output.String(), warnings)
	for _, label := range []string{conf.SuccessOutput, conf.ErrorOutput} {
		if label != "" && !c.file.HasResource("output", label) {
			c.add(Failed, "settings", output.String(), "its reports go to %q, which is not under output_resources; add it there", label)
		}
	}
	w.client, err = servicenow.New(settings)
	return w, tables, err
}
