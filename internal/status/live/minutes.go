package live

import (
	"time"

	"github.com/snconnect/snconnect/internal/status"
)

// minutes counts messages and bytes by the clock's minutes, for the last hour.
type minutes [status.MinutesKept]minute

type minute struct{ number, messages, bytes int64 } // number counts from 1970

func (m *minutes) add(now time.Time, messages, bytes int64) {
	number := now.Unix() / 60
	slot := &m[number%status.MinutesKept]
	if slot.number != number {
		*slot = minute{number: number}
	}
	slot.messages += messages
	slot.bytes += bytes
}

// upTo lists them from the oldest to the one that now is in.
func (m *minutes) upTo(now time.Time) (from time.Time, messages, bytes []int64) {
	first := now.Unix()/60 - status.MinutesKept + 1
	messages, bytes = make([]int64, status.MinutesKept), make([]int64, status.MinutesKept)
	for _, slot := range m {
		if i := slot.number - first; i >= 0 && i < status.MinutesKept {
			messages[i], bytes[i] = slot.messages, slot.bytes
		}
	}
	return time.Unix(first*60, 0).UTC(), messages, bytes
}
