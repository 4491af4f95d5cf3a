package flat

import (
	"math"
	"strconv"
	"strings"
)

// ClearChoice empties a choice field, which ignores "".
const ClearChoice = "NULL"

// Same allows for the ways in which the instance respells a value that it did store.
func Same(sent, stored string) bool {
	if sent == stored {
		return true
	}
	sent, stored = strings.ToLower(Squeeze(sent)), strings.ToLower(Squeeze(stored))
	switch {
	case sent == stored, stored == sent+" 00:00:00", sent == "1" && stored == "true", sent == "0" && stored == "false":
		return true
	case sent == "" || sent == strings.ToLower(ClearChoice):
		return stored == "" || stored == "false" || stored == "0"
	}
	a, errA := strconv.ParseFloat(sent, 64)
	b, errB := strconv.ParseFloat(stored, 64)
	const rounding = 0.00501 // decimals keep two places
	return errA == nil && errB == nil && math.Abs(a-b) < rounding
}

// Squeeze reduces each run of white space to one space.
func Squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }
