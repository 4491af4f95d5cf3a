package verify

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/verify"
)

const drawInterval = 100 * time.Millisecond

// progress draws bars on standard error, if it is shown.
type progress struct{ shown bool }

func newProgress() progress { return progress{shown: pipelinecli.StderrIsTerminal()} }

type bar struct {
	progress
	title string
	// total is an estimate, and not above 0 when there is none.
	total int

	mu    sync.Mutex
	done  int
	drawn time.Time
}

func (p progress) Start(title string, total func() int) verify.Step {
	b := &bar{progress: p, title: title}
	if p.shown {
		b.total = total()
	}
	return b
}

func (p progress) AwaitingReader(changes int) {
	if p.shown {
		fmt.Fprintf(os.Stderr, "Waiting for a running reader to deliver %d recent changes\n", changes)
	}
}

// AwaitingDeletes speaks up in a log too, since the wait can take minutes.
func (p progress) AwaitingDeletes(held control.Progress) {
	if p.shown {
		fmt.Fprint(os.Stderr, pipelinecli.ClearLine)
	}
	fmt.Fprintf(os.Stderr, "Waiting: %s.\n", held.WhyHeld())
}

func (b *bar) Add(n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.done += n; !b.shown || time.Since(b.drawn) < drawInterval {
		return
	}
	b.drawn = time.Now()
	line := fmt.Sprintf("%.30s %s", b.title, number(b.done))
	if b.total > 0 {
		line = fmt.Sprintf("%.30s %s %s of %s", b.title, pipelinecli.Bar(b.done, b.total), number(b.done), number(b.total))
	}
	fmt.Fprint(os.Stderr, pipelinecli.ClearLine+line)
}

func (b *bar) Finish() {
	if !b.drawn.IsZero() {
		fmt.Fprint(os.Stderr, pipelinecli.ClearLine)
	}
}
