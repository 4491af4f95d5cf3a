package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
)

func TestStartFromTakesTheUsualSpellings(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2026-03-24 00:00:00": {"2026-03-24", " 2026/3/24 ", "20260324", "24.03.2026", "03/24/2026", "24 Mar 2026", "march 24, 2026", "24-MAR-2026"},
		"2026-03-24 15:04:05": {
			"2026-03-24 15:04:05", "2026-03-24T15:04:05Z", "2026-03-24t15:04:05.250z", "2026-03-24T17:04:05+02:00", "2026-03-24 10:04:05 -0500",
			"2026-03-24 15:04:05 UTC", "Tue, 24 Mar 2026 15:04:05 GMT", "20260324T150405Z", "3/24/2026 3:04:05 pm", "1774364645", "1774364645000",
		},
		"2026-03-03 15:04:00": {"03/03/2026 15:04"},
	} {
		for _, spelling := range spellings {
			start, err := capture.ParseStart(spelling)
			require.NoError(t, err, spelling)
			assert.Equal(t, want, start.At.Format(time.DateTime), spelling)
		}
	}
	for spelling, want := range map[string]capture.Start{"Beginning": {}, "NOW": {Now: true}} {
		start, err := capture.ParseStart(spelling)
		require.NoError(t, err)
		assert.Equal(t, want, start)
	}
}

func TestStartFromRefusesWhatItWouldHaveToGuess(t *testing.T) {
	for spelling, cause := range map[string]string{
		"03/04/2026": "ambiguous", "24/03/26": "ambiguous", "2026-03-24 15:04:05 CST": "ambiguous",
		"2026-02-30": "not a date", "yesterday": "not a date", "2026": "not a date",
	} {
		_, err := capture.ParseStart(spelling)
		require.ErrorContains(t, err, cause, spelling)
		require.ErrorContains(t, err, spelling)
	}
}
