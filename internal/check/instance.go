package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	largeSkew = time.Minute
	// tries allows for one passing failure.
	tries = 2
)

// attempt is one step against the instance.
type attempt func(context.Context) error

func withTimeLimit(ctx context.Context, step attempt) error {
	bounded, cancel := context.WithTimeout(ctx, instancePatience)
	defer cancel()
	err := step(bounded)
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return fmt.Errorf("no result within %v; the instance is slow, throttling the user or unreachable, so try again later", instancePatience)
	}
	return err
}

// tryTwice repeats a step after a passing failure. A refused login is not transient, so it ends the tries.
func tryTwice(ctx context.Context, client *servicenow.Client, step attempt) error {
	return withTimeLimit(ctx, func(ctx context.Context) error {
		return wait.Retry(ctx, wait.Backoff{}, func() error { return step(ctx) }, func(f wait.Failure) bool {
			return servicenow.IsTransient(f.Err) && f.Tries < tries && time.Until(client.PausedUntil()) <= brokerPatience
		})
	})
}

// list reads one small page.
func list(ctx context.Context, client *servicenow.Client, table string, fields ...string) (page servicenow.Page, err error) {
	const rows = 20
	err = tryTwice(ctx, client, func(ctx context.Context) (err error) {
		page, err = client.ListOnce(ctx, servicenow.ListRequest{Table: table, Fields: fields, Keys: fields, Limit: rows})
		return err
	})
	return page, err
}

// login reports whether the instance can be reached and takes the component's credentials. Once a user has failed it is
// not tried again, whatever password another component has for it, since five refusals lock an account.
func (c *checker) login(ctx context.Context, component pipeline.Component, client *servicenow.Client, table string) bool {
	return c.loginBy(component, client, func() error {
		_, err := list(ctx, client, table, "sys_id")
		return err
	})
}

// loginBy is login with another first request.
func (c *checker) loginBy(component pipeline.Component, client *servicenow.Client, request func() error) bool {
	host := client.Host()
	user := cmp.Or(component.Text("auth", "username"), component.Text("auth", "client_id"), component.Text("auth", "type"))
	subject := user + " at " + host
	if worked, tried := c.logins[subject]; tried && !worked {
		return false
	}
	c.logins[subject] = false

	err := request()
	kind := servicenow.KindOf(err)
	if err != nil && (kind == 0 || kind == servicenow.KindTLS || servicenow.IsTransient(err)) {
		c.add(Failed, "instance", host, "%v", err)
		return false
	}
	c.add(OK, "instance", host, "answers")
	if kind == servicenow.KindCredentials {
		c.add(Failed, "login", subject, "%v. Mend that before you check again, since five failures in a row can lock the account", err)
		return false
	}
	c.add(OK, "login", subject, "accepted")
	c.logins[subject] = true

	if skew := time.Until(client.Now()).Round(time.Second); skew.Abs() >= largeSkew {
		c.add(Warning, "clock", host, "differs from this machine's by %v. Reading goes by the instance's clock, but `checkpoint show` and JWT logins "+
			"go by this one; set it with NTP", skew.Abs())
	} else if err == nil {
		c.add(OK, "clock", host, "within a minute of this machine's")
	}
	return true
}

// dictionary returns nil if the table's definition cannot be read. without says what that costs.
func (c *checker) dictionary(ctx context.Context, client *servicenow.Client, table, without string) *catalog.Definition {
	var definition catalog.Definition
	err := withTimeLimit(ctx, func(ctx context.Context) (err error) {
		definition, err = catalog.New(client).Describe(ctx, table, catalog.Fresh)
		return err
	})
	const remedy = "grant the user read access to sys_db_object and sys_dictionary"
	switch {
	case errors.Is(err, catalog.ErrNoDictionary):
		c.add(Warning, "dictionary", table, "cannot be read, so %s; unless this is a view, %s", without, remedy)
	case err == nil && definition.Partial:
		c.add(Warning, "dictionary", table, "ACLs hide part of it; %s", remedy)
	case c.verdict("dictionary", table, err, "defines %d fields", len(definition.Columns)):
		return &definition
	}
	return nil
}
