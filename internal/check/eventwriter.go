package check

import (
	"context"

	"github.com/snconnect/snconnect/internal/apply/eventapi"
)

func (c *checker) eventWriter(ctx context.Context, w writer) {
	err := withTimeLimit(ctx, func(ctx context.Context) error { return eventapi.SendNothing(ctx, w.client) })
	switch {
	case err == nil:
		c.add(OK, "events", eventapi.Path, "takes a call without events from the user, who needs no right to read")
	case eventapi.MayWantAnEvent(err):
		c.add(Warning, "events", eventapi.Path, "cannot be tried without sending an event: %v; %s", err, eventapi.Remedy)
	default:
		c.add(Failed, "events", eventapi.Path, "%v; %s", err, eventapi.Remedy)
	}
}
