package supervise

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
)

// streamReadiness is how the engine describes a stream's own /ready. Adding that route is a build's last step.
const streamReadiness = "Returns 200 OK if all inputs and outputs are connected"

// amend wraps those of the engine's routes that would hide a failure or show a secret.
func (s *Supervisor) amend(path, description string, handler http.HandlerFunc) http.HandlerFunc {
	if strings.HasPrefix(description, streamReadiness) {
		handler = s.streamReady(s.complete(), handler)
	}
	switch {
	case !s.streams:
	case path == "/ready":
		return s.allReady(handler)
	case path == "/streams/{id}":
		return refuseScrubbed(s.describeStream(handler))
	case path == "/streams":
		return refuseScrubbed(handler)
	}
	return handler
}

func answerOf(handler http.HandlerFunc, r *http.Request) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	handler(answer, r)
	return answer
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // A client that has gone needs no answer.
}

// streamReady gives the cause where the engine says only "stream terminated".
func (s *Supervisor) streamReady(id string, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		failure := s.failureOf(id)
		if failure == nil {
			next(w, r)
			return
		}
		var readiness struct {
			Error    string          `json:"error"`
			Statuses json.RawMessage `json:"statuses"`
		}
		_ = json.Unmarshal(answerOf(next, r).Body.Bytes(), &readiness) // The cause will do without the statuses.
		readiness.Error = failure.Message
		writeJSON(w, http.StatusServiceUnavailable, readiness)
	}
}

// allReady counts failed streams, which the engine overlooks as it does those that have finished.
func (s *Supervisor) allReady(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var lines []string
		for _, id := range slices.Sorted(maps.Keys(s.latest())) {
			if failure := s.failureOf(id); failure != nil {
				lines = append(lines, fmt.Sprintf("stream %s has failed: %s", id, failure.Message))
			}
		}
		if len(lines) == 0 {
			next(w, r)
			return
		}
		if others := answerOf(next, r); others.Code != http.StatusOK {
			lines = append(lines, strings.TrimSpace(others.Body.String()))
		}
		http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
	}
}
