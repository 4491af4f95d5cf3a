package servicenow

import (
	"sort"
	"time"
)

// Rank says who keeps its pace when requests are short. The values are those of a table's priority.
type Rank string

// The ranks. An empty one is RankNormal.
const (
	RankHigh   Rank = "high"
	RankNormal Rank = "normal"
	RankLow    Rank = "low"
)

const (
	// pollsShare of the steady rate is planned for polls. The rest refills the reserve, or goes to snapshots.
	pollsShare = 0.9
	// writesShare of that is the most that polls give up to writes.
	writesShare = 0.5
	// highShare of what is then left is the most that high polls take while others are slowed.
	highShare = 0.75
	// lowFactor is how many times longer a low poll's interval gets than a normal one's.
	lowFactor = 4

	planStep, longestPlanned = 100 * time.Millisecond, 7 * 24 * time.Hour
)

// Poll is something that would like to make so many requests at every interval.
type Poll struct {
	Rank     Rank
	Interval time.Duration
	Requests float64
}

// Plan holds the shortest intervals that a budget leaves to polls. The zero value slows none.
type Plan struct{ high, normal time.Duration }

// Least is the shortest interval for a rank.
func (p Plan) Least(rank Rank) time.Duration {
	switch rank {
	case RankHigh:
		return p.high
	case RankLow:
		return lowFactor * p.normal
	}
	return p.normal
}

// RequestsPerHour is what the polls make under the plan.
func (p Plan) RequestsPerHour(polls []Poll) (requests float64) {
	for _, poll := range polls {
		// No second is polled twice.
		requests += poll.Requests / max(poll.Interval, p.Least(poll.Rank), time.Second).Hours()
	}
	return requests
}

// PlanPolls slows polls until they fit a budget beside so many writes an hour. The fastest are slowed first, and high
// ones last.
func PlanPolls(polls []Poll, budget int, writes float64) (plan Plan) {
	if budget == 0 {
		return plan
	}
	var high, rest []Poll
	for _, poll := range polls {
		if poll.Rank == RankHigh {
			high = append(high, poll)
		} else {
			rest = append(rest, poll)
		}
	}
	room := pollsShare * steadyRate(budget)
	room -= min(writes, writesShare*room)
	forHigh := max(highShare*room, room-plan.RequestsPerHour(rest))
	plan.high = shortest(func(d time.Duration) bool { return Plan{high: d}.RequestsPerHour(high) <= forHigh })
	room -= plan.RequestsPerHour(high)
	plan.normal = shortest(func(d time.Duration) bool { return Plan{normal: d}.RequestsPerHour(rest) <= room })
	return plan
}

// besideSnapshots gives up as much as polls would to writes, as far as that leaves them reasonably prompt.
func (p Plan) besideSnapshots(polls []Poll, budget int) Plan {
	const prompt = 2 * time.Minute
	p.normal = max(p.normal, min(PlanPolls(polls, budget, float64(budget)).normal, prompt))
	return p
}

// BudgetFor is the least budget that slows no high or normal poll to more than an interval.
func BudgetFor(polls []Poll, interval time.Duration) int {
	return int(Plan{high: interval, normal: interval}.RequestsPerHour(polls)/(pollsShare*steadyRate(1))) + 1
}

func shortest(fits func(time.Duration) bool) time.Duration {
	steps := sort.Search(int(longestPlanned/planStep), func(n int) bool { return fits(time.Duration(n) * planStep) })
	return time.Duration(steps) * planStep
}
