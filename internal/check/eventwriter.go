package check

import (
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/snconnect/snconnect/internal/apply/eventapi"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// aboutTheBody finds an answer which may only mean that the instance wants at least one event.
var aboutTheBody = regexp.MustCompile(`(?i)payload|json|records|empty|malformed`)

func (c *checker) eventWriter(ctx context.Context, w writer) {
	err := withTimeLimit(ctx, func(ctx context.Context) error { return eventapi.SendNothing(ctx, w.client) })
	failure, _ := errors.AsType[*servicenow.Error](err)
	switch {
	case err == nil:
		c.add(OK, "events", eventapi.Path, "takes a call without events from the user, who needs no right to read")
	case failure != nil && (failure.Status == http.StatusInternalServerError || aboutTheBody.MatchString(failure.Message+failure.Detail)):
		c.add(Warning, "events", eventapi.Path, "cannot be tried without sending an event: %v; %s", err, eventapi.Remedy)
	default:
		c.add(Failed, "events", eventapi.Path, "%v; %s", err, eventapi.Remedy)
	}
}
