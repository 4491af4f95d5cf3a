package check

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/plugin/cmdboutput"
)

func (c *checker) cmdbWriter(ctx context.Context, w writer) {
	conf, _ := cmdboutput.Parse(w.parsed) // parseWriter has reported any error.
	target := cmdbapi.New(w.client, conf.DataSource, conf.Policy)
	var err error
	loggedIn := c.loginBy(w.output, w.client, func() error {
		err = tryTwice(ctx, w.client, func(ctx context.Context) error { return target.Probe(ctx, cmdbapi.Table) })
		if errors.Is(err, cmdbapi.ErrDataSource) {
			return nil
		}
		return err
	})
	if loggedIn {
		c.verdict("cmdb", conf.DataSource, err, "a dry run takes this user and data source; `snconnect preview` tries your own messages")
	}
}
