package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/snconnect/snconnect/internal/console"
	"github.com/snconnect/snconnect/internal/status/live"
)

// runServe keeps a reader and a writer running, with a console, until ctx ends.
func runServe(ctx context.Context, out io.Writer) error {
	return onStage(out, func(s *stage) error {
		stopReader, err := s.startEstate(ctx)
		if err != nil {
			return err
		}
		stopWriter, err := s.startAlerts(ctx)
		if err != nil {
			return errors.Join(err, stopReader())
		}
		return errors.Join(s.serveConsole(ctx), stopWriter(), stopReader())
	})
}

// serveConsole listens on loopback, where changes need no token.
func (s *stage) serveConsole(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("cannot open a port for the console: %w", err)
	}
	address := listener.Addr().String()
	server := &http.Server{
		Handler:           console.New(ctx, console.Config{Registry: live.Process, Address: address}),
		ReadHeaderTimeout: 10 * time.Second,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve says how it ended.

	s.say("\nThe console is at http://%s%s\n", address, console.Path)
	s.say("  incident  changes several times a second. Pause it and watch its lag, or resend it.")
	s.say("  %s   is being backfilled, slowly.", slowTable)
	s.say("  %s   gets parked, because the user has just lost the right to read it.", deniedTable)
	s.say("  The writer holds %d alerts that an ACL refuses. Reject them, and it goes on.", refusedAlerts)
	s.say("\nCtrl-C stops the demo.")
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	s.say("Stopping.")
	return nil
}
