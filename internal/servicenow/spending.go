package servicenow

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const (
	// tokenRequests is the most that one renewal takes: a refresh that is refused, and a new grant.
	tokenRequests = 2
	// A write that waits noticeableWait for the budget is worth a warning, which is repeated after waitWarningGap.
	noticeableWait, waitWarningGap = time.Second, 5 * time.Minute
	// The pace is compared with the instance's limit every paceCheckGap, as it has been over paceSpan.
	paceCheckGap, paceSpan = 5 * time.Second, 10 * time.Minute
)

// spending is one client's dealings with its user's account: it asks the budget, enters what was sent, and warns.
type spending struct {
	account  *account
	observer Observer
	// own is the client's requests_per_hour.
	own int
	// toldBudget and toldLimit are what the observer knows.
	toldBudget, toldLimit               atomic.Int64
	waitWarning, paceCheck, paceWarning rate.Sometimes
}

func newSpending(account *account, conf Config) (s *spending, leave func()) {
	terms := budgetTerms{perHour: conf.RequestsPerHour}
	if conf.Auth.Type == AuthOAuth2 {
		terms.keptBack = tokenRequests
	}
	s = &spending{account: account, observer: conf.Observer, own: conf.RequestsPerHour}
	s.waitWarning.Interval, s.paceCheck.Interval, s.paceWarning.Interval = waitWarningGap, paceCheckGap, budgetPeriod
	return s, account.budget.join(terms)
}

type outsideBudgetKey struct{}

// OutsideBudget returns a context whose requests are counted but never wait for the budget. It is for a short command
// that a person is waiting for.
func OutsideBudget(ctx context.Context) context.Context {
	return context.WithValue(ctx, outsideBudgetKey{}, true)
}

// take waits for the budget. Either sent or giveBack must follow.
func (s *spending) take(ctx context.Context, req Request) error {
	if ctx.Value(outsideBudgetKey{}) != nil {
		s.account.budget.adjust(func(a *allowance) { a.take(req.cost()) })
		return nil
	}
	return s.account.budget.take(ctx, req.cost(), func() func() {
		if req.OnBudget != nil {
			req.OnBudget()
		}
		began := time.Now()
		alarm := time.AfterFunc(noticeableWait, func() {
			if claimantOf(ctx) == unpaced { // A table reports its own waits.
				s.waitWarning.Do(s.warnOfWait)
			}
		})
		return func() {
			alarm.Stop()
			s.observer.WaitedForBudget(time.Since(began))
		}
	})
}

func (s *spending) warnOfWait() {
	s.observer.Warn(fmt.Sprintf("Requests are waiting for the budget of %d requests_per_hour. Nothing is lost; to go faster raise it, "+
		"or give this component a user of its own", s.account.budget.perHour()))
}

func (s *spending) giveBack(req Request) { s.account.budget.giveBack(req.cost()) }

// sent enters a request that has ended, with or without an answer.
func (s *spending) sent(ctx context.Context, req Request, resp *Response) {
	s.account.budget.spend(req.cost())
	switch claimantOf(ctx) {
	case snapshots:
	case unpaced:
		s.account.pacer.countUnpaced(req.cost())
	default:
		paceOf(ctx).requests.Add(1)
	}
	s.answered(resp)
}

// answered takes in what an answer, or an item of a batch, says of the instance's rate limit.
func (s *spending) answered(resp *Response) {
	if resp.Status == http.StatusTooManyRequests {
		s.account.budget.countThrottled()
	}
	budget := s.account.budget.perHour()
	if limit, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Limit")); err == nil && limit > 0 {
		s.account.limit.Store(int64(limit))
		s.paceCheck.Do(func() { s.comparePace(budget, limit) })
	}
	limit := s.account.limit.Load()
	budgetBefore, limitBefore := s.toldBudget.Swap(int64(budget)), s.toldLimit.Swap(limit)
	if budgetBefore != int64(budget) || limitBefore != limit {
		s.observer.Limits(budget, int(limit))
	}
	if budgetBefore != int64(budget) && budget < s.own {
		s.observer.Warn(fmt.Sprintf("requests_per_hour is %d here and %d in another component with this instance and user. They share "+
			"one budget, and the smaller holds; give them the same value", s.own, budget))
	}
}

func (s *spending) comparePace(budget, limit int) {
	pace := max(s.account.pacer.wanted(), s.account.budget.recentRate(paceSpan))
	if budget > 0 {
		pace = min(pace, float64(budget))
	}
	if pace > float64(limit) {
		s.paceWarning.Do(func() {
			s.observer.Warn(fmt.Sprintf("At the present pace an hour holds about %.0f requests, and the instance allows this user %d. It would "+
				"refuse the rest of the hour; set requests_per_hour to %d or less", pace, limit, BudgetWithin(limit)))
		})
	}
}

// BudgetWithin is the budget to advise under an instance's limit. It leaves room for the reserve of one restart.
func BudgetWithin(limit int) int { return max(1, int(float64(limit)*(1-reserveShare))) }

// AffordableItems is how many items a call to the Batch API may hold without a wait for the budget, if every slot makes one.
func (c *Client) AffordableItems() int {
	spare, limited := c.account.budget.spare()
	if !limited {
		return math.MaxInt
	}
	return max(1, spare/c.conf.MaxConcurrent-1)
}

// tokenCounter enters token requests in the budget, if they go to the instance.
type tokenCounter struct {
	next   http.RoundTripper
	host   string
	budget *budget
}

func (t tokenCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Host == t.host {
		defer t.budget.spendUnasked()
	}
	return t.next.RoundTrip(req)
}
