package status

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/snconnect/snconnect/internal/status"
)

// printable makes one line of a text, and spells out what a terminal would obey, as \u001b.
func printable(text string) string {
	return escaped(strings.Join(strings.Fields(text), " "))
}

// escaped keeps line breaks. Its escapes are also those of JSON.
func escaped(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// writeJSON escapes more than encoding/json does, which lets through the one-character form of ESC [.
func writeJSON(out io.Writer, report status.Report, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := io.WriteString(out, escaped(text.String()))
	return err
}

// redraw replaces what a terminal shows, and appends to anything else.
func redraw(out io.Writer, text string) error {
	const clearScreen = "\x1b[H\x1b[2J"
	frame := text + "\n"
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 0 && height > 0 {
			frame = clearScreen + fitted(text, width, height)
		}
	}
	_, err := io.WriteString(out, frame)
	return err
}

// fitted cuts off the end of a text, since the trouble is at its start and would otherwise scroll away.
func fitted(text string, width, height int) string {
	lines, rows := strings.SplitAfter(strings.TrimSuffix(text, "\n"), "\n"), 0
	for i, line := range lines {
		if rows += max(1, (utf8.RuneCountInString(strings.TrimSuffix(line, "\n"))+width-1)/width); rows > height-2 {
			return strings.Join(lines[:i], "") + fmt.Sprintf("… and %d more lines\n", len(lines)-i)
		}
	}
	return text
}
