package verify

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	maxDumpLineBytes = 1 << 20
	dumpFormat       = "a dump has one line for each record: the id, a tab, the stamp, and optionally a tab and the mod count"
)

var (
	idHeading      = regexp.MustCompile(`^(.*sysid|id|key|kafkakey|recordid|rowid)$`)
	updatedHeading = regexp.MustCompile(`updated(on|at|ms)?$`)
	stampHeading   = regexp.MustCompile(`stamp|^(time|date|datetime|ts|.*syscreatedon)$`)
	modHeading     = regexp.MustCompile(`modcount|^(mod|count|updates|version)$`)
	notLetters     = regexp.MustCompile(`[^a-z]+`)
	blanks         = []string{"", "null", "none", "nil", "na", "n/a", "nan", "-", `\n`, "(null)"}
)

// dumpReader fills a topic from lines of id, stamp and mod count.
type dumpReader struct {
	topic *topic
	// separator is 0 until a line has shown it.
	separator rune
	// The columns' indexes; -1 when a header row has no such column.
	id, stamp, mod int
	hasHeader      bool
}

func readDump(from io.Reader, into *topic) error {
	d := dumpReader{topic: into, stamp: 1, mod: 2}
	lines := bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxDumpLineBytes)
	lines.Split(splitLines)
	number := 1
	for ; lines.Scan(); number++ {
		if err := d.readLine(lines.Text()); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than the limit of 1 MiB; %s", number, dumpFormat)
	}
	return lines.Err()
}

// splitLines ends a line at LF, CRLF or CR.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := slices.IndexFunc(data, func(b byte) bool { return b == '\r' || b == '\n' })
	if end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func isBlank(cell string) bool { return slices.Contains(blanks, strings.ToLower(cell)) }

func (d *dumpReader) readLine(line string) error {
	line = strings.TrimPrefix(line, "\ufeff") // Files that were joined have one each.
	switch bare := strings.Trim(line, " \t,;|\"\x1a"); {
	case strings.ContainsRune(line, 0):
		return errors.New("the content is binary, compressed, or UTF-16 without a byte order mark; save it as UTF-8 text")
	case bare == "", bare[0] == '#', strings.HasPrefix(bare, "```"), d.topic.records == 0 && strings.HasPrefix(bare, "sep="):
		return nil
	case bare[0] == '{' || bare[0] == '[':
		return errors.New("this is JSON; " + dumpFormat)
	}
	cells, err := d.split(line)
	if err != nil || d.readHeader(cells) {
		return err
	}
	cell := func(column int) string {
		if column < 0 || column >= len(cells) {
			return ""
		}
		return cells[column]
	}
	d.topic.records++
	id, stamp, mod := cell(d.id), cell(d.stamp), cell(d.mod)
	switch {
	case isBlank(id):
		d.topic.unreadable++
		return nil
	case len(id) > maxIDBytes, strings.ContainsAny(id, "\t,;") && len(cells) == 1, strings.Contains(id, " ") && isBlank(stamp):
		return fmt.Errorf("%.60q is not an id; %s", id, dumpFormat)
	case !d.hasHeader && len(cells) > 3 && strings.Join(cells[3:], "") != "":
		return fmt.Errorf("it has %d columns; %s. Add a header row to name other columns", len(cells), dumpFormat)
	}
	e, err := dumpEntry(stamp, mod, d.stamp >= 0 && d.stamp < len(cells))
	if _, isSysID := packID(strings.ToLower(id)); !isSysID && isBlank(stamp) {
		e.flags = maybeDeleted // It may be a spreadsheet's line of totals, which must not draw a tombstone.
	}
	if err == nil {
		d.topic.put(d.topic.names.add(id), e)
	}
	return err
}

func dumpEntry(stamp, mod string, hasStampColumn bool) (e entry, err error) {
	var known bool
	if e.mod, known = parseMod(mod); !known && !isBlank(mod) {
		return e, fmt.Errorf("the mod count %.40q is not a whole number; %s", mod, dumpFormat)
	}
	switch e.stamp, known = parseStamp(stamp); {
	case known:
	case strings.EqualFold(stamp, "deleted"):
		e.flags, e.mod = deleted, noMod
	case isBlank(stamp):
		if hasStampColumn && e.mod == noMod {
			e.flags = maybeDeleted
		}
	case strings.Count(stamp, ":") < 2:
		// It would make every row look stale.
		return e, fmt.Errorf("the stamp %.40q is not a time with seconds; write it as 2026-03-04 15:04:05, in UTC", stamp)
	default:
		at, err := capture.ParseTime(stamp[:min(len(stamp), 60)])
		if err != nil {
			return e, fmt.Errorf("the stamp %w", err)
		}
		e.stamp = servicenow.Stamp(at.Unix())
	}
	return e, nil
}

func (d *dumpReader) split(line string) (cells []string, err error) {
	for _, separator := range "\t;|," {
		if d.separator == 0 && strings.ContainsRune(line, separator) {
			d.separator = separator
		}
	}
	switch {
	case d.separator == 0:
		cells = []string{line}
	case !strings.Contains(line, `"`) || d.separator == '\t':
		cells = strings.Split(line, string(d.separator))
	default:
		reader := csv.NewReader(strings.NewReader(line))
		reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = d.separator, true, true
		if cells, err = reader.Read(); err != nil {
			return nil, fmt.Errorf("its quotes do not pair up; %s", dumpFormat)
		}
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(strings.Trim(strings.TrimSpace(cells[i]), `"'`))
	}
	return cells, nil
}

// readHeader takes the order of the columns from a header row, which may come again where files were joined.
func (d *dumpReader) readHeader(cells []string) bool {
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Count(cell, ":") > 1 }) {
		return false
	}
	column := func(heading *regexp.Regexp) int {
		return slices.IndexFunc(cells, func(cell string) bool {
			return heading.MatchString(notLetters.ReplaceAllString(strings.ToLower(cell), ""))
		})
	}
	id := column(idHeading)
	if id < 0 || strings.ContainsAny(cells[id], "0123456789") {
		return false
	}
	d.id, d.stamp, d.mod, d.hasHeader = id, column(updatedHeading), column(modHeading), true
	if d.stamp < 0 {
		d.stamp = column(stampHeading)
	}
	if d.stamp < 0 && id == 0 && d.mod != 1 && len(cells) > 1 {
		d.stamp = 1
	}
	return true
}
