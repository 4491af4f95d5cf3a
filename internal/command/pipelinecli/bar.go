package pipelinecli

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
)

// ClearLine goes before a line that replaces the last one on a terminal.
const ClearLine = "\r\x1b[K"

// StderrIsTerminal reports whether progress can be redrawn there.
func StderrIsTerminal() bool {
	return term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

// Bar draws progress. The total must be above 0.
func Bar(done, total int) string {
	const width = 24
	return fmt.Sprintf("[%-*s]", width, strings.Repeat("=", width*min(done, total)/total))
}
