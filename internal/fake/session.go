package fake

import (
	"cmp"
	"container/list"
	"net/http"
	"strconv"
	"time"
)

const sessionQueue = 10

// session runs one request at a time. But for the gate, its fields are under the instance's lock.
type session struct {
	id          string
	turns       gate
	began, used time.Time
	// busyUntil is when a request ends whose client has stopped waiting for it.
	busyUntil time.Time
	place     *list.Element
}

// sessions are those that the instance holds in memory.
type sessions struct {
	byID  map[string]*session
	byUse list.List // the longest idle first
}

// LiveSessions returns the number of sessions that have not idled out.
func (in *Instance) LiveSessions() int {
	defer in.lock()()
	in.expireSessions()
	return len(in.sessions.byID)
}

func (in *Instance) expireSessions() {
	all := &in.sessions
	for all.byUse.Len() > 0 {
		oldest := all.byUse.Front().Value.(*session)
		if time.Since(oldest.used) < cmp.Or(in.settings.SessionIdle, 5*time.Minute) {
			return
		}
		in.endSession(oldest)
	}
}

func (in *Instance) endSession(s *session) {
	in.sessions.byUse.Remove(s.place)
	delete(in.sessions.byID, s.id)
}

// joinSession returns the live session with that id, or else a new one.
func (in *Instance) joinSession(id string, req *Request) (s *session, busyUntil time.Time) {
	defer in.lock()()
	in.expireSessions()
	all, stats := &in.sessions, &in.journal.stats
	s = all.byID[id]
	if maxAge := in.settings.SessionMaxAge; s != nil && maxAge > 0 && time.Since(s.began) >= maxAge {
		in.endSession(s)
		s = nil
	}
	if s == nil {
		s = &session{id: strconv.Itoa(req.Seq), began: time.Now()}
		all.byID[s.id], s.place = s, all.byUse.PushBack(s)
		stats.Sessions++
	}
	s.used = time.Now()
	all.byUse.MoveToBack(s.place)
	stats.MaxSessions = max(stats.MaxSessions, len(all.byID))
	return s, s.busyUntil
}

// inSession admits a request once its session is free.
func (in *Instance) inSession(r *http.Request, req *Request, fault Fault, settings *Settings) *answer {
	var presented string
	if cookie, err := r.Cookie("JSESSIONID"); err == nil {
		presented = cookie.Value
	}
	s, busyUntil := in.joinSession(presented, req)
	if presented != "" && presented != s.id && settings.EndedSessionAs401 {
		return wholeFault(Fault{Kind: Unauthorized}, req.origin)
	}
	if !s.turns.enter(r.Context(), 1, sessionQueue) {
		return emptyAnswer(http.StatusAccepted)
	}
	defer s.turns.leave()
	if !sleep(r.Context(), time.Until(busyUntil)) {
		return abandoned()
	}
	ends := time.Now().Add(max(fault.Delay+settings.Latency.PerRequest, fault.RunsAfter))
	a := in.admit(r, req, fault, settings)
	if presented != s.id {
		a.header["Set-Cookie"] = []string{"JSESSIONID=" + s.id + "; Path=/; HttpOnly", "glide_user_route=glide.node1; Path=/; HttpOnly"}
	}
	defer in.lock()()
	s.busyUntil = ends
	return a
}
