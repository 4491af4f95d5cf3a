package servicenow

import (
	"math"
	"time"
)

// reserveShare of a budget may be spent at once. The rest comes at a steady rate, so that a burst is never followed by
// most of an hour without requests.
const reserveShare = 0.1

// steadyRate is what a budget gives each hour once its reserve is spent.
func steadyRate(perHour int) float64 { return (1 - reserveShare) * float64(perHour) }

// allowance says when requests may go under a budget. The reserve and the steady rate add up to the budget. The ledger has
// the last word, since a request can reach the instance long after it was allowed.
type allowance struct {
	// perHour is 0 without a budget.
	perHour int
	// drawn is how much of the reserve was missing at drawnAt.
	drawn   float64
	drawnAt time.Time
	// underWay have been allowed and are not in the ledger yet, and keptBack are for token requests, which do not ask.
	underWay, keptBack int
	ledger             ledger
}

func (a *allowance) reserve() float64 { return max(1, reserveShare*float64(a.perHour)) }

// spare is what is left of the reserve.
func (a *allowance) spare(now time.Time) float64 {
	a.drawn = max(0, a.drawn-steadyRate(a.perHour)*now.Sub(a.drawnAt).Hours())
	a.drawnAt = now
	return a.reserve() - a.drawn
}

// delay is how long to wait before asking again whether so many requests may go and leave a share of the reserve. It is 0
// if they may go now.
func (a *allowance) delay(now time.Time, requests int, leaving float64) time.Duration {
	if a.perHour == 0 {
		return 0
	}
	if short := min(float64(requests)+leaving*a.reserve(), a.reserve()) - a.spare(now); short > 0 {
		return time.Duration(math.Ceil(short/steadyRate(a.perHour)*float64(budgetPeriod))) + time.Millisecond
	}
	a.ledger.expire(now)
	switch used := a.ledger.requests + a.underWay; {
	case used == 0 || used+requests+a.keptBack <= a.perHour:
		return 0
	case len(a.ledger.entries) == 0:
		return budgetPeriod
	}
	return a.ledger.entries[0].until.Add(budgetPeriod).Sub(now)
}

func (a *allowance) take(requests int) {
	a.underWay += requests
	if a.perHour > 0 {
		a.drawn += float64(requests)
	}
}

// giveBack undoes take, for requests that did not leave.
func (a *allowance) giveBack(requests int) {
	a.underWay -= requests
	a.drawn = max(0, a.drawn-float64(requests))
}

// spend moves requests that were taken to the ledger.
func (a *allowance) spend(now time.Time, requests int) {
	a.underWay -= requests
	a.ledger.add(now, requests, 0)
}
