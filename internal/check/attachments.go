package check

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/attachmentoutput"
	"github.com/snconnect/snconnect/internal/plugin/attachmentprocessor"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func (c *checker) attachmentWriter(ctx context.Context, w writer) {
	c.attachmentAPI(ctx, w.client, "can be listed, which keeps a file from being stored twice; the right to attach cannot be tried without attaching")
	conf, _ := attachmentoutput.Parse(w.parsed) // It has passed once.
	if table := attachmentapi.RecordTable(conf.FixedTable); table != "" {
		// The Attachment API may serve a user whom the Table API does not.
		if _, err := list(ctx, w.client, table, "sys_id"); servicenow.KindOf(err) == servicenow.KindTableDenied {
			c.add(Warning, "table", table, "an upload takes the right to read and write its record, but %v", err)
		} else {
			c.verdict("table", table, err, "can be read")
		}
	}
}

func (c *checker) attachmentAPI(ctx context.Context, client *servicenow.Client, good string) {
	err := withTimeLimit(ctx, func(ctx context.Context) error {
		return client.Retry(ctx, func() error { return attachmentapi.Probe(ctx, client) })
	})
	c.verdict("attachments", attachmentapi.Table, err, "%s", good)
}

func (c *checker) downloaders(ctx context.Context) {
	for _, processor := range c.file.Components("processor", attachmentprocessor.Name) {
		client, err := c.parseDownloader(processor)
		if err != nil {
			c.add(Failed, "settings", processor.String(), "%v", err)
			continue
		}
		if c.login(ctx, processor, client, attachmentapi.Table) {
			c.attachmentAPI(ctx, client, "the Attachment API serves the user; a file shows only if its record does")
		}
		client.Close()
	}
}

func (c *checker) parseDownloader(processor pipeline.Component) (*servicenow.Client, error) {
	parsed, err := processor.Parse(attachmentprocessor.Spec())
	if err != nil {
		return nil, err
	}
	_, err = attachmentprocessor.Parse(parsed)
	settings, warnings, connectionErr := connection.Parse(parsed)
	if err = errors.Join(err, connectionErr); err != nil {
		return nil, err
	}
	c.warn("settings", processor.String(), warnings)
	return servicenow.New(settings)
}
