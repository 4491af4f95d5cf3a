package check

import (
	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// requests estimates what a reader asks of the instance. It comes after the tables, whose answers have shown any rate limit.
func (c *checker) requests(subject string, conf capture.Config) {
	if conf.Normalize() != nil {
		return // That has been reported.
	}
	estimate, limit := conf.Estimate(), conf.Client.Usage().Limit
	pace := "about " + humanize.Comma(int64(estimate.Idle)) + " an hour while no table changes, and up to " +
		humanize.Comma(int64(estimate.Busy)) + " while all do"
	switch budget := estimate.Budget; {
	case budget == 0 && limit == 0:
		c.add(OK, "requests", subject, "%s. To make fewer, set requests_per_hour or max_poll_interval", pace)
	case budget == 0 && estimate.Busy > limit:
		c.add(Warning, "requests", subject, "%s, but the instance allows this user %d and then refuses the rest of the hour; "+
			"set requests_per_hour: %d, and priority: high on the tables that cannot wait", pace, limit, servicenow.BudgetWithin(limit))
	case budget == 0:
		c.add(OK, "requests", subject, "%s. The instance allows this user %d; set requests_per_hour: %d so that no backfill passes that",
			pace, limit, servicenow.BudgetWithin(limit))
	case limit > 0 && budget > limit:
		c.add(Warning, "requests", subject, "requests_per_hour is %d, but the instance allows this user %d and then refuses the rest "+
			"of the hour; lower it to %d", budget, limit, servicenow.BudgetWithin(limit))
	default:
		c.add(OK, "requests", subject, "at most %d an hour; without requests_per_hour, %s", budget, pace)
	}
	switch finding := estimate.Finding(); {
	case finding.Level >= health.Warning:
		c.add(Warning, "budget", subject, "%s", finding.Text)
	case finding.Text != "":
		c.add(OK, "budget", subject, "%s", finding.Text)
	}
}
