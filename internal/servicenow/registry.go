package servicenow

import "sync"

// Registry holds what clients of one instance must share: its request limiter, and each login's count of failures.
// The zero value is ready to use.
type Registry struct {
	mu       sync.Mutex
	limiters map[string]*limiter
	guards   map[[2]string]*loginGuard
}

func (r *Registry) join(host, identity string) (*limiter, *loginGuard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limiters == nil {
		r.limiters, r.guards = map[string]*limiter{}, map[[2]string]*loginGuard{}
	}
	login := [2]string{host, identity}
	if r.limiters[host] == nil {
		r.limiters[host] = &limiter{}
	}
	if r.guards[login] == nil {
		r.guards[login] = &loginGuard{}
	}
	return r.limiters[host], r.guards[login]
}
