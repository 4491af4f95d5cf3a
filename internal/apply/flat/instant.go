package flat

import (
	"regexp"
	"strings"
	"time"
)

var (
	instantLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405", "20060102T1504"}

	dateThenTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d[Tt ]|\d{8}T)\d\d?:?\d\d`)
	// instanceForm is a time that the instance reads by itself, with or without its seconds.
	instanceForm = regexp.MustCompile(`^[\d-]{10} [\d:]+$`)
	// zoneName follows the offset in Java's +01:00[Europe/Paris] and Go's +0100 CET.
	zoneName = regexp.MustCompile(`(Z|[+-]\d\d:?\d\d)(\[.+]|[A-Z]{3,5})$`)
	utcNames = strings.NewReplacer("UTC", "Z", "GMT", "Z")
)

// ParseInstant reads ISO 8601 times; one without an offset is taken to be in zone. The instance's own form is not one.
func ParseInstant(text string, zone *time.Location) (time.Time, bool) {
	if instant, err := time.Parse(time.RFC3339, text); err == nil { // Nearly all are, and the rest is slow.
		return instant, true
	}
	if !dateThenTime.MatchString(text) || instanceForm.MatchString(text) {
		return time.Time{}, false
	}
	if text[10] == ' ' {
		text = text[:10] + "T" + text[11:]
	}
	text = strings.ToUpper(strings.ReplaceAll(text, " ", ""))
	text = utcNames.Replace(zoneName.ReplaceAllString(text, "$1"))
	for _, layout := range instantLayouts {
		for _, offset := range []string{"Z07:00", "Z0700", "Z07", ""} {
			if instant, err := time.ParseInLocation(layout+offset, text, zone); err == nil {
				return instant, true
			}
		}
	}
	return time.Time{}, false
}
