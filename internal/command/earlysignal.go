package command

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// signalKeeper saves a SIGTERM or Ctrl-C for the engine, which listens only once all its streams are built. By then some
// are writing and /ready may answer 200, so a signal that ended the process would be a crash.
//
// It is also the engine's context, because that is how it learns that the engine listens.
type signalKeeper struct {
	context.Context
	giveUp context.CancelFunc

	started   atomic.Bool
	once      sync.Once
	listening chan struct{}
}

func newSignalKeeper(ctx context.Context, giveUp context.CancelFunc) *signalKeeper {
	return &signalKeeper{Context: ctx, giveUp: giveUp, listening: make(chan struct{})}
}

// Done is first called after the start when the engine waits for a signal.
func (k *signalKeeper) Done() <-chan struct{} {
	if k.started.Load() {
		k.once.Do(func() { close(k.listening) })
	}
	return k.Context.Done()
}

func (k *signalKeeper) noteStart() { k.started.Store(true) }

// noteConfig comes before any stream is built.
func (k *signalKeeper) noteConfig(conf *service.ParsedConfig) {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, os.Interrupt, syscall.SIGTERM)
	go func() {
		select {
		case early := <-caught:
			signal.Stop(caught) // A second signal ends a start that hangs.
			conf.Resources().Logger().Info("Asked to stop while starting; stopping once the start is complete")
			<-k.listening
			k.repeat(early)
		case <-k.listening:
			signal.Stop(caught)
			if len(caught) > 0 {
				k.repeat(<-caught)
			}
		}
	}()
}

func (k *signalKeeper) repeat(early os.Signal) {
	self, err := os.FindProcess(os.Getpid())
	if err != nil || self.Signal(early) != nil { // Windows cannot send one.
		k.giveUp()
	}
}
