package capture

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Start is where a table with no checkpoint begins. The zero value is the beginning.
type Start struct {
	Now bool
	// At is inclusive.
	At time.Time
}

func (s Start) stamp(now servicenow.Stamp) servicenow.Stamp {
	switch {
	case s.Now:
		return now
	case s.At.IsZero():
		return servicenow.Beginning
	default:
		return servicenow.StampOf(s.At)
	}
}

// ParseStart reads "beginning", "now", or a date or time.
func ParseStart(text string) (Start, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "", "beginning":
		return Start{}, nil
	case "now":
		return Start{Now: true}, nil
	}
	at, err := ParseTime(text)
	return Start{At: at}, err
}

var (
	epochNumber = regexp.MustCompile(`^(\d{10}|\d{13})$`)
	yearLast    = regexp.MustCompile(`^(\d{1,2})[/.-](\d{1,2})[/.-](\d{4}|\d{2})\b(.*)$`)
	zoneName    = regexp.MustCompile(`\d(?: ?[AP]M)? ([A-Z]{2,5})$`)
	utcName     = regexp.MustCompile(` ?(UTC|GMT)`)
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006",
		"Jan 2 2006", "January 2 2006", "Mon 2 Jan 2006",
	}
	timeLayouts = []string{"", " 15:04:05", "T15:04:05", " 15:04", "T15:04", "T150405", " 3:04:05 PM", " 3:04 PM", " 3:04PM"}
	zoneLayouts = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700", "Z07"}
)

// ParseTime reads a date or a time in its usual spellings; without a zone it is UTC. It refuses any that has two readings.
func ParseTime(text string) (time.Time, error) {
	const remedy = "write it as 2026-03-04 or 2026-03-04 15:04:05, in UTC unless it ends in an offset such as +02:00"
	spelling := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToUpper(text), ",", " ")), " ")
	if epochNumber.MatchString(spelling) {
		unix, err := strconv.ParseInt(spelling[:10], 10, 64)
		return time.Unix(unix, 0).UTC(), err
	}
	if parts := yearLast.FindStringSubmatch(spelling); parts != nil {
		day, _ := strconv.Atoi(parts[1])
		month, _ := strconv.Atoi(parts[2])
		switch {
		case len(parts[3]) == 2:
			return time.Time{}, fmt.Errorf("%q is ambiguous, since any part could be the year; %s", text, remedy)
		case day <= 12 && month <= 12 && day != month:
			return time.Time{}, fmt.Errorf("%q is ambiguous, since either the day or the month could come first; %s", text, remedy)
		case month > 12:
			day, month = month, day
		}
		spelling = fmt.Sprintf("%s-%d-%d%s", parts[3], month, day, parts[4])
	}
	spelling = utcName.ReplaceAllString(spelling, "")
	if zone := zoneName.FindStringSubmatch(spelling); zone != nil && zone[1] != "AM" && zone[1] != "PM" {
		return time.Time{}, fmt.Errorf("%q is ambiguous, since zone names such as %s mean different things in different places; %s", text, zone[1], remedy)
	}
	for _, date := range dateLayouts {
		for _, clock := range timeLayouts {
			for _, zone := range zoneLayouts {
				if at, err := time.Parse(date+clock+zone, spelling); err == nil && at.UTC().Year() > 1 && at.UTC().Year() <= 9999 {
					return at.UTC(), nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date or a time; %s", text, remedy)
}
