package servicenow

import (
	"net/http"
	"sync"
	"time"
)

// instanceClock follows the instance's time by its Date headers. Those are whole seconds, so each gives a lower bound;
// the best one is kept for as long as later answers agree with it.
type instanceClock struct {
	mu     sync.Mutex
	date   time.Time
	seenAt time.Time
}

func (c *instanceClock) observe(resp *Response) {
	date, err := http.ParseTime(resp.Header.Get("Date"))
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	better := date.After(c.at(resp.answeredAt))
	contradicts := !c.at(resp.sentAt).Before(date.Add(time.Second))
	if c.date.IsZero() || better || contradicts {
		c.date, c.seenAt = date, resp.answeredAt
	}
}

func (c *instanceClock) at(local time.Time) time.Time { return c.date.Add(local.Sub(c.seenAt)) }

func (c *instanceClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.date.IsZero() {
		return time.Now().UTC()
	}
	return c.at(time.Now())
}
