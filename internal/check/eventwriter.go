package check

import (
	"context"
	"fmt"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/eventapi"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func (c *checker) eventWriter(ctx context.Context, w writer) {
	var err error
	loggedIn := c.loginBy(w.output, w.client, func() error {
		err = tryTwice(ctx, w.client, func(ctx context.Context) error { return eventapi.SendNothing(ctx, w.client) })
		switch {
		case eventapi.MayWantAnEvent(err) && servicenow.KindOf(err) != servicenow.KindCredentials:
			return nil
		case apply.NotOffered(err):
			return fmt.Errorf("%w; %s", err, eventapi.Remedy)
		}
		return err
	})
	switch {
	case !loggedIn:
	case err == nil:
		c.add(OK, "events", eventapi.Path, "takes a call without events from the user, who needs no right to read")
	case eventapi.MayWantAnEvent(err):
		c.add(Warning, "events", eventapi.Path, "cannot be tried without sending an event: %v; %s", err, eventapi.Remedy)
	case servicenow.KindOf(err) == servicenow.KindTableDenied:
		c.add(Failed, "events", eventapi.Path, "%v", servicenow.ByRole(err, "evt_mgmt_integration"))
	default:
		c.add(Failed, "events", eventapi.Path, "%v; %s", err, eventapi.Remedy)
	}
}
