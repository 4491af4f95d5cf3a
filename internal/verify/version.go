package verify

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	noStamp servicenow.Stamp = math.MinInt64
	noMod   int32            = -1
)

// version tells one state of a row from another.
type version struct {
	stamp servicenow.Stamp
	mod   int32
}

var noVersion = version{stamp: noStamp, mod: noMod}

func versionOf(event *emit.Event) version {
	v := version{stamp: noStamp, mod: int32(event.ModCount)}
	if event.Stamped {
		v.stamp = event.Stamp
	}
	return v
}

// compare uses the parts that both have. known is false when there is none.
func (v version) compare(other version) (order int, known bool) {
	if v.stamp != noStamp && other.stamp != noStamp {
		order, known = cmp.Compare(v.stamp, other.stamp), true
	}
	if order == 0 && v.mod != noMod && other.mod != noMod {
		order, known = cmp.Compare(v.mod, other.mod), true
	}
	return order, known
}

func (v version) stampText() string {
	if v.stamp == noStamp {
		return ""
	}
	return v.stamp.String()
}

func (v version) modText() string {
	if v.mod == noMod {
		return ""
	}
	return strconv.Itoa(int(v.mod))
}

// parseStamp reads the spellings that programs write: the instance's, ISO 8601, and a count since 1970.
func parseStamp(text string) (servicenow.Stamp, bool) {
	if len(text) < 10 {
		return noStamp, false
	}
	if text[4] != '-' {
		count, err := strconv.ParseInt(text, 10, 64)
		if err != nil || count < 0 || len(text)%3 != 1 {
			return noStamp, false
		}
		for range (len(text) - 10) / 3 { // milliseconds, microseconds or nanoseconds
			count /= 1000
		}
		return servicenow.Stamp(count), true
	}
	for _, layout := range []string{time.DateTime, time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil {
			return servicenow.StampOf(at), true
		}
	}
	return noStamp, false
}

// parseMod allows for a display value, such as 1,024, and for a spreadsheet's 3.0.
func parseMod(text string) (int32, bool) {
	if text == "" {
		return noMod, false
	}
	mod, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64)
	if err != nil || mod < 0 || mod > math.MaxInt32 || mod != math.Trunc(mod) {
		return noMod, false
	}
	return int32(mod), true
}
