package command

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/console"
	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status/live"
)

// consoleServer puts the console on the engine's HTTP port, and logs its address.
type consoleServer struct{ pipeline string }

func (s *consoleServer) noteFlags(c *cli.Context) {
	if c.Command.Name == "run" && c.Args().Present() {
		s.pipeline, _ = filepath.Abs(c.Args().First()) // Without it, `status` has one clue less.
	}
}

func (s *consoleServer) serve(ctx context.Context, conf *service.ParsedConfig) error {
	read := configread.New(conf)
	enabled, address, hasTLS := read.Bool("http", "enabled"), read.String("http", "address"), read.String("http", "cert_file") != ""
	if err := read.Err(); err != nil || !enabled {
		return err
	}
	return s.serveAt(ctx, conf.Resources(), address, hasTLS)
}

// serveReplications is for `replicate`, which has no pipeline.
func serveReplications(ctx context.Context, res *service.Resources, path string, listener pipeline.Listener) error {
	var s consoleServer
	s.pipeline, _ = filepath.Abs(path) // Without it, `status` has one clue less.
	return s.serveAt(ctx, res, listener.Address, listener.CertFile != "")
}

func (s *consoleServer) serveAt(ctx context.Context, res *service.Resources, address string, hasTLS bool) error {
	handler := console.New(ctx, console.Config{
		Registry: live.Process, Pipeline: s.pipeline, Address: address, Token: os.Getenv(control.TokenVariable),
	})
	for _, path := range []string{console.Path, strings.TrimSuffix(console.Path, "/")} {
		if err := registerEndpoint(res, path, "The ServiceNow console.", handler.ServeHTTP); err != nil {
			return err
		}
	}
	res.Logger().Infof("The console is at %s", consoleURL(address, hasTLS))
	return nil
}

// registerEndpoint adds a route to the engine's HTTP server, for which Benthos has no public API. A path that ends in a
// slash takes all below it.
func registerEndpoint(res *service.Resources, path, description string, handler http.HandlerFunc) error {
	type router interface {
		RegisterEndpoint(path, description string, handler http.HandlerFunc)
	}
	if manager := engine.Manager(res); manager.IsValid() {
		if routes, ok := manager.Interface().(router); ok {
			routes.RegisterEndpoint(path, description, handler)
			return nil
		}
	}
	return errors.New("this build's Benthos offers no way to serve the console; build with the version that go.mod names")
}

func consoleURL(address string, hasTLS bool) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("localhost", port)
	}
	if hasTLS {
		return "https://" + address + console.Path
	}
	return "http://" + address + console.Path
}
