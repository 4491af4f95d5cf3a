package servicenow

import (
	"cmp"
	"sync"
)

// Registry holds what clients must share: an instance's request limiter, a user's account with it, and each login's count
// of failures. The zero value is ready to use.
type Registry struct {
	mu       sync.Mutex
	limiters map[string]*limiter
	accounts map[[2]string]*account
	guards   map[[2]string]*loginGuard

	sessions sessionPool
}

func (r *Registry) join(host string, auth Auth) (*limiter, *account, *loginGuard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	user, login := [2]string{host, cmp.Or(auth.user(), auth.identity())}, [2]string{host, auth.identity()}
	return entryOf(&r.limiters, host), entryOf(&r.accounts, user), entryOf(&r.guards, login)
}

func entryOf[K comparable, V any](entries *map[K]*V, key K) *V {
	if *entries == nil {
		*entries = map[K]*V{}
	}
	if (*entries)[key] == nil {
		(*entries)[key] = new(V)
	}
	return (*entries)[key]
}
