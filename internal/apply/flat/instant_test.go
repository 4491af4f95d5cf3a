package flat_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/apply/flat"
)

func TestInstantsAreReadAsProgramsPrintThem(t *testing.T) {
	zone := time.FixedZone("", 2*3600)
	for _, text := range []string{
		"2026-01-31T08:30:00Z", "2026-01-31t08:30:00,5z", "2026-01-31 09:30:00.123456789 +0100", "2026-01-31 09:30:00+01",
		"2026-01-31T09:30+01:00", "2026-01-31 08:30Z", "2026-01-31T10:30", "20260131T093000+01", "20260131T0830Z",
		"2026-01-31T09:30+01:00[Europe/Paris]", "2026-01-31T08:30Z[UTC]", "2026-01-31 08:30:00 UTC", "2026-01-31 09:30:00 +0100 CET",
	} {
		instant, _ := flat.ParseInstant(text, zone)
		assert.Equal(t, "2026-01-31 08:30:00", instant.UTC().Format(time.DateTime), text)
	}
	for _, text := range []string{
		"", "2026-01-31", "2026-01-31 08:30", "2026-01-31 08:30:00", "2026-02-30T08:30:00Z", "20260131T0", "01/02/2026 08:30",
		"2026-01-31 08:30:00 CST", "2026-01-31T08:30:00[Europe/Paris]", "2026-01-31 08:30:00 disk full",
	} {
		_, ok := flat.ParseInstant(text, zone)
		assert.False(t, ok, text)
	}
}
