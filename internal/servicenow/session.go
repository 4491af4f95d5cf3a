package servicenow

import (
	"net/http"
	"net/http/cookiejar"
	"slices"
	"sync"
	"time"
)

const (
	// sessionLifetime lets the load balancer choose a node anew now and then.
	sessionLifetime = 10 * time.Minute
	// shortSessionLifetime is how long the instance keeps an idle session. While none of ours is given up sooner, a slot
	// accounts for at most two: the one in use and the one before it.
	shortSessionLifetime = 5 * time.Minute
)

// session is the cookies of one session on the instance. That runs one request at a time, so it is lent to one at a time.
type session struct {
	login       string // whose it is; see sessionTransport.login
	jar         http.CookieJar
	began, used time.Time
	lifetime    time.Duration
}

func (s *session) over() bool {
	return time.Since(s.began) >= s.lifetime || time.Since(s.used) >= shortSessionLifetime
}

// sessionPool holds the sessions that no request is using. A request has one only while it has a slot, so a login never has
// more than there are slots, however many clients use it. The zero value is ready.
type sessionPool struct {
	mu   sync.Mutex
	idle []*session // the last used last
}

// take prefers the session that was used last, so that those which a burst added idle out.
func (p *sessionPool) take(login string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, (*session).over)
	for i, s := range slices.Backward(p.idle) {
		if s.login == login {
			p.idle = slices.Delete(p.idle, i, i+1)
			return s
		}
	}
	jar, _ := cookiejar.New(nil) // It never fails.
	return &session{login: login, jar: jar, began: time.Now(), lifetime: sessionLifetime}
}

// giveBack keeps a session for the next request, unless the status of its last whole answer speaks against it.
func (p *sessionPool) giveBack(s *session, status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case status == http.StatusUnauthorized:
		// If the session was the cause, its siblings would each draw another refusal, and look like a wrong password.
		p.idle = slices.DeleteFunc(p.idle, func(other *session) bool { return other.login == s.login })
		return
	case status == http.StatusAccepted, status == http.StatusRequestTimeout, status > http.StatusInternalServerError:
		return // The session is jammed, its node is down, or a gateway gave up on a request that still runs.
	case status >= http.StatusMultipleChoices && status < http.StatusBadRequest:
		return // The way to a login page.
	case status == http.StatusForbidden, status == http.StatusInternalServerError:
		// A new session may have newly granted roles, or a healthier node. Yet bad records draw these by the thousand.
		s.lifetime = shortSessionLifetime
	}
	s.used = time.Now()
	p.idle = append(p.idle, s)
}
