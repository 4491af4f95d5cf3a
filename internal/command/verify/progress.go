package verify

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-isatty"
)

const (
	barWidth     = 24
	drawInterval = 100 * time.Millisecond
	clearLine    = "\r\x1b[K"
)

// progress draws bars, on a terminal only.
type progress struct {
	shown bool
	to    io.Writer
}

func newProgress() progress {
	return progress{shown: isatty.IsTerminal(os.Stderr.Fd()) && os.Getenv("TERM") != "dumb", to: os.Stderr}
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

func (p progress) start(title string, total int) *bar {
	return &bar{progress: p, title: title, total: total}
}

func (b *bar) add(n int) {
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
	_, _ = fmt.Fprint(b.to, clearLine+line)
}

func (b *bar) finish() {
	if !b.drawn.IsZero() {
		_, _ = fmt.Fprint(b.to, clearLine)
	}
}
