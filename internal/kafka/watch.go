package kafka

import (
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// diagnoseAfter is how long a send may go unanswered before the producer looks for the reason.
	diagnoseAfter = 2 * time.Second
	// rebuildAfter is how long it may go unanswered by a cluster that is up before the client is replaced.
	rebuildAfter = time.Minute
)

// watch finds out why sends go unanswered, which franz-go retries in silence.
func (p *Producer) watch() {
	upSince := time.Now()
	for wait.Sleep(p.ctx, diagnoseAfter/2) == nil {
		waited := p.unanswered.longestWait()
		if waited < diagnoseAfter {
			continue
		}
		stuck := p.current()
		moved, err := p.checkCluster()
		if err != nil || !moved && p.quota.problem() != nil { // A new client would only repeat what waits for the quota.
			upSince = time.Now()
		} else if moved || min(waited, time.Since(upSince)) > rebuildAfter {
			p.rebuild(stuck)
			upSince = time.Now()
		}
		_ = wait.Sleep(p.ctx, min(waited/4, 5*time.Second))
	}
}

// checkCluster reports whether the addresses now lead to another cluster.
func (p *Producer) checkCluster() (moved bool, err error) {
	id, err := p.identify(p.ctx)
	p.unanswered.setCause(err)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || id == p.clusterID {
		return false, err
	}
	p.cfg.Log.Infof("The brokers now belong to cluster %s instead of %s; writing there", id, p.clusterID)
	p.clusterID = id
	return true, nil
}

// unanswered is the sends that are on their way, and why the cluster cannot be reached, if that is what holds them up.
type unanswered struct {
	mu       sync.Mutex
	since    map[*Write]time.Time
	reachErr error
}

func (u *unanswered) add(w *Write) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.since[w] = time.Now()
}

func (u *unanswered) remove(w *Write) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.since, w)
}

func (u *unanswered) setCause(err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.reachErr = err
}

func (u *unanswered) cause() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.reachErr
}

// longestWait also forgets the cause once no send is slow.
func (u *unanswered) longestWait() (longest time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, since := range u.since {
		longest = max(longest, time.Since(since))
	}
	if longest < diagnoseAfter {
		u.reachErr = nil
	}
	return longest
}
