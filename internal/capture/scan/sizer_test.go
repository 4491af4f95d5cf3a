package scan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// One bad node behind a balancer fails requests in a rhythm, which can meet every try of a larger page.
func TestAWornPageSizeRecoversWhateverTheRhythmOfFailures(t *testing.T) {
	const ceiling, requests = 1000, 300
	for period := 3; period <= 12; period++ {
		for phase := range period {
			sizer := newPageSizer(ceiling, ceiling)
			for sizer.shrink(sizer.limit()) {
			}
			largest := 0
			for request := range requests {
				limit := sizer.limit()
				if request%period == phase {
					sizer.shrink(limit)
				} else {
					sizer.served(limit, limit, limit)
					largest = max(largest, limit)
				}
			}
			assert.Equal(t, ceiling, largest, "request %d of every %d fails", phase, period)
		}
	}
}
