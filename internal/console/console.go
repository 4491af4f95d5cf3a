// Package console serves what a process is doing over HTTP: a page, the JSON behind it, and the routes that change things.
package console

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/snconnect/snconnect/internal/console/page"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

// Path is where the console is on the pipeline's port.
const Path = "/servicenow/"

const securityPolicy = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"

// Config describes a Console.
type Config struct {
	Registry *live.Registry
	// Pipeline is the path of the process's file, if it has one.
	Pipeline string
	// Address is the one that the server listens on.
	Address string
	// Token, if set, is what a change needs.
	Token string
}

// Console is an http.Handler for Path, under any prefix.
type Console struct {
	registry *live.Registry
	history  history
	routes   *http.ServeMux
	// reading is held while serveRequests reads the cache.
	reading wait.Lock
}

// New returns a console that records its history until ctx ends.
func New(ctx context.Context, conf Config) *Console {
	c := &Console{registry: conf.Registry, routes: http.NewServeMux()}
	c.routes.Handle("GET /", http.FileServerFS(page.Files))
	c.routes.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		report := c.registry.Report(r.Context())
		report.Pipeline = conf.Pipeline
		answer(w, http.StatusOK, report)
	})
	c.routes.HandleFunc("GET /history", func(w http.ResponseWriter, _ *http.Request) {
		c.history.sample(c.registry)
		answer(w, http.StatusOK, c.history.report())
	})
	c.routes.HandleFunc("GET /requests", c.serveRequests)
	g := newGuard(conf)
	c.routes.HandleFunc("POST /pause", change(g, c.pause))
	c.routes.HandleFunc("POST /resume", change(g, c.resume))
	c.routes.HandleFunc("POST /resend", change(g, c.resend))
	c.routes.HandleFunc("POST /cancel", change(g, c.cancel))
	c.routes.HandleFunc("POST /reject-held", change(g, c.rejectHeld))
	go c.history.record(ctx, c.registry)
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", securityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	// The engine also serves every route under its root_path.
	at := strings.LastIndex(r.URL.Path, Path)
	if at < 0 {
		// Relative, so that it holds behind a proxy. The page's own links need the slash.
		header.Set("Location", strings.TrimPrefix(Path, "/"))
		w.WriteHeader(http.StatusTemporaryRedirect)
		return
	}
	http.StripPrefix(r.URL.Path[:at+len(Path)-1], c.routes).ServeHTTP(w, r)
}

func answer(w http.ResponseWriter, code int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // It fails only when the caller has gone.
}
