package verify

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/status"
)

// reportingCache holds the entry that a function of the time gives.
type reportingCache struct {
	checkpoint.Cache
	entry func() *status.Entry
}

func (c reportingCache) Get(context.Context, string) ([]byte, bool, error) {
	entry := c.entry()
	if entry == nil {
		return nil, false, nil
	}
	entry.Table = status.Table{Phase: "parked", Owner: "pod-1"}
	data, err := entry.Encode()
	return data, true, err
}

func TestOnlyAnOwnerThatReportsAgainIsLiving(t *testing.T) {
	for name, c := range map[string]struct {
		entry  func(began time.Time) *status.Entry
		living bool
		took   time.Duration
	}{
		"none":            {entry: func(time.Time) *status.Entry { return nil }},
		"stopped":         {entry: func(began time.Time) *status.Entry { return &status.Entry{At: began, Released: true} }},
		"killed long ago": {entry: func(began time.Time) *status.Entry { return &status.Entry{At: began.Add(-time.Hour)} }},
		"just killed":     {entry: func(began time.Time) *status.Entry { return &status.Entry{At: began} }, took: reportPatience},
		"killed, with a clock that was ahead": {
			entry: func(began time.Time) *status.Entry { return &status.Entry{At: began.Add(time.Hour)} }, took: reportPatience,
		},
		"parked": {
			entry:  func(time.Time) *status.Entry { return &status.Entry{At: time.Now().Truncate(15 * time.Second)} },
			living: true, took: 15 * time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				owner, err := livingOwner(t.Context(), reportingCache{entry: func() *status.Entry { return c.entry(began) }}, "key")
				require.NoError(t, err)
				assert.Equal(t, c.living, owner != nil)
				assert.InDelta(t, c.took, time.Since(began), float64(time.Second))
			})
		})
	}
}
