package capture

import (
	"fmt"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// These are the requests for one poll, with its share of probes and late passes: of a table in which nothing changes, of
	// one that always has changed, and of the delete audit.
	idlePollCost, busyPollCost, auditPollCost = 1.04, 2.6, 1.25
	// slowestSensible is the longest interval that a budget may force on a normal table without a warning.
	slowestSensible = 15 * time.Minute
)

// Estimate is what following a reader's tables takes, without backfills and the look-ups of deleted rows.
type Estimate struct {
	// Idle and Busy are requests an hour without a budget: while no table changes, and while all do.
	Idle, Busy int
	// Budget is the requests_per_hour in force, or 0.
	Budget int
	// Slowed holds the interval to which the budget slows idle tables, for each priority that it does slow.
	Slowed map[servicenow.Rank]time.Duration
	// Needed is the least budget that slows no idle table to more than a quarter of an hour, or to more than
	// max_poll_interval if that is longer. Low tables may go slower.
	Needed int
}

var ranks = []servicenow.Rank{servicenow.RankHigh, servicenow.RankNormal, servicenow.RankLow}

// Estimate takes one process to read all the tables, and no other component to share the budget. The configuration must
// have been normalized.
func (c *Config) Estimate() Estimate {
	idle := c.polls(idlePollCost, c.quietInterval)
	busy := c.polls(busyPollCost, func(table *TableConfig) time.Duration { return table.PollInterval })
	unslowed := servicenow.Plan{}
	e := Estimate{
		Idle: int(unslowed.RequestsPerHour(idle)), Busy: int(unslowed.RequestsPerHour(busy)), Budget: c.Client.Usage().Budget,
		Slowed: map[servicenow.Rank]time.Duration{}, Needed: servicenow.BudgetFor(idle, max(slowestSensible, c.MaxPollInterval)),
	}
	plan := servicenow.PlanPolls(idle, e.Budget, 0)
	for i := range c.Tables {
		if table := &c.Tables[i]; plan.Least(table.Priority) > c.quietInterval(table) {
			e.Slowed[table.Priority] = plan.Least(table.Priority).Round(time.Second)
		}
	}
	return e
}

// polls includes the delete audit's, which keeps up with the most urgent table that wants it.
func (c *Config) polls(cost float64, intervalOf func(*TableConfig) time.Duration) (polls []servicenow.Poll) {
	var audit servicenow.Poll
	for i := range c.Tables {
		table := &c.Tables[i]
		if table.FullRefresh > 0 {
			continue
		}
		poll := servicenow.Poll{Rank: table.Priority, Interval: intervalOf(table), Requests: cost}
		polls = append(polls, poll)
		if table.Deletes != DeletesOff && (audit.Interval == 0 || isMoreUrgent(poll, audit)) {
			audit = servicenow.Poll{Rank: poll.Rank, Interval: poll.Interval, Requests: max(cost, auditPollCost)}
		}
	}
	if audit.Interval > 0 {
		polls = append(polls, audit)
	}
	return polls
}

func isMoreUrgent(a, b servicenow.Poll) bool {
	if isHigh := a.Rank == servicenow.RankHigh; isHigh != (b.Rank == servicenow.RankHigh) {
		return isHigh
	}
	return a.Interval < b.Interval
}

// Finding says what the budget does to the tables; its Text is empty if that is nothing.
func (e Estimate) Finding() health.Finding {
	var slowed []string
	for _, rank := range ranks {
		if interval, isSlowed := e.Slowed[rank]; isSlowed {
			slowed = append(slowed, fmt.Sprintf("%s tables about every %v", rank, interval))
		}
	}
	if len(slowed) == 0 {
		return health.Finding{}
	}
	text := fmt.Sprintf("requests_per_hour %d lets one process poll %s, and less often while many change",
		e.Budget, strings.Join(slowed, ", "))
	if e.Budget >= e.Needed {
		return health.Finding{Level: health.Info, Text: text}
	}
	return health.Finding{Level: health.Warning, Text: fmt.Sprintf("%s. That is too small a budget for these tables: nothing is lost, "+
		"but changes come late. Raise it to %d or more, give some tables priority: low, or read them as another user", text, e.Needed)}
}

func (c common) reportBudget() {
	if finding := c.conf.Estimate().Finding(); finding.Text != "" {
		logTo(c.conf.Log, "Budget")(finding)
	}
}
