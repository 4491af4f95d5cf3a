package verify

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/snconnect/snconnect/internal/verify"
)

const (
	barWidth     = 24
	drawInterval = 100 * time.Millisecond
	clearLine    = "\r\x1b[K"
)

// progress draws bars on standard error, if it is shown.
type progress struct{ shown bool }

func newProgress() progress {
	return progress{shown: isatty.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb"}
}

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
func (p progress) AwaitingDeletes(rows int) {
	if p.shown {
		fmt.Fprint(os.Stderr, clearLine)
	}
	fmt.Fprintf(os.Stderr, "The reader holds back %s for up to late_commit_window, since a lagging replica can make a row that has "+
		"just changed look gone. It goes on even if this command is stopped.\n", verify.Plural(rows, "delete"))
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
		filled := barWidth * min(b.done, b.total) / b.total
		line = fmt.Sprintf("%.30s [%-*s] %s of %s", b.title, barWidth, strings.Repeat("=", filled), number(b.done), number(b.total))
	}
	fmt.Fprint(os.Stderr, clearLine+line)
}

func (b *bar) Finish() {
	if !b.drawn.IsZero() {
		fmt.Fprint(os.Stderr, clearLine)
	}
}
