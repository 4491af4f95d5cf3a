package check

import (
	"context"

	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/plugin/cmdboutput"
)

func (c *checker) cmdbWriter(ctx context.Context, w writer) {
	conf, _ := cmdboutput.Parse(w.parsed) // parseWriter has reported any error.
	target := cmdbapi.New(w.client, conf.DataSource, conf.Policy)
	err := tryTwice(ctx, w.client, func(ctx context.Context) error { return target.Probe(ctx, cmdbapi.Table) })
	c.verdict("identification", conf.DataSource, err, "a dry run takes this user and data source; `snconnect preview` tries your own messages")
}
