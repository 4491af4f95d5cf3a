package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/console"
)

func TestWhoMayChangeThings(t *testing.T) {
	const loopback, open, token = "127.0.0.1:4195", "0.0.0.0:4195", "s3cret"
	for name, c := range map[string]struct {
		address, token string
		header         []string
		want           int
	}{
		"loopback":                 {loopback, "", nil, 200},
		"loopback by name":         {"localhost:4195", "", []string{"Host", "127.0.0.1:4195"}, 200},
		"IPv6 loopback":            {"[::1]:4195", "", []string{"Host", "[::1]"}, 200},
		"the console's own page":   {loopback, "", []string{"Origin", "http://localhost:4195", "Sec-Fetch-Site", "same-origin"}, 200},
		"every interface":          {open, "", nil, 403},
		"only a port":              {":4195", "", nil, 403},
		"a named interface":        {"reader.example:4195", "", nil, 403},
		"a foreign Host":           {loopback, "", []string{"Host", "rebound.example:4195"}, 403},
		"a Host that begins alike": {loopback, "", []string{"Host", "localhost.example"}, 403},
		"through a proxy":          {loopback, "", []string{"X-Forwarded-For", "192.0.2.1"}, 403},
		"another origin":           {loopback, "", []string{"Origin", "http://other.example"}, 403},
		"another port":             {loopback, "", []string{"Origin", "http://localhost:3000", "Sec-Fetch-Site", "same-site"}, 403},
		"a token of spaces":        {open, " ", []string{"Authorization", "Bearer "}, 403},

		"the token":                  {open, token, []string{"Authorization", "Bearer " + token, "Host", "reader.example"}, 200},
		"the token beside a login":   {open, token, []string{"Authorization", "Basic YTpi", "X-Snconnect-Token", token}, 200},
		"a token with a line break":  {open, token + "\n", []string{"Authorization", "bearer " + token}, 200},
		"no token, even on loopback": {loopback, token, nil, 401},
		"a login without the token":  {open, token, []string{"Authorization", "Basic YTpi"}, 403},
		"half of the token":          {open, token, []string{"Authorization", "Bearer s3c"}, 401},
		"the token from elsewhere":   {open, token, []string{"Authorization", "Bearer " + token, "Sec-Fetch-Site", "cross-site"}, 403},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				p := r.start()
				guarded := console.New(r.Context(), console.Config{Registry: p.registry, Address: c.address, Token: c.token})
				routes := []string{"resume", "resend", "cancel", "reject-held", "pause"}
				if c.want == http.StatusOK {
					routes = routes[4:]
				}
				for _, route := range routes {
					answer := call(guarded, http.MethodPost, route, `{"table": "u_item"}`, c.header...)
					assert.Equal(r, c.want, answer.Code, "%s: %s", route, answer.Body)
					assert.NotContains(r, answer.Body.String(), token)
				}
				assert.Equal(r, c.want == http.StatusOK, p.after(time.Second).Phase == "paused")
				assert.Equal(r, http.StatusOK, call(guarded, http.MethodGet, "status", "", c.header...).Code)
			})
		})
	}
}

func TestEveryAnswerIsKeptFromOtherPages(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.newProcess()
		for route, want := range map[string]int{"": 200, "status": 200, "history": 200, "pause": 404, "page.go": 404} {
			answer := call(p.console, http.MethodGet, route, "")
			assert.Equal(r, want, answer.Code, route)
			assert.Regexp(r, `^default-src 'self';.* frame-ancestors 'none'$`, answer.Header().Get("Content-Security-Policy"), route)
			assert.Equal(r, "nosniff", answer.Header().Get("X-Content-Type-Options"), route)
		}
	})
}
