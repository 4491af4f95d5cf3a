package capture_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestAClockThatGoesBackPastTheSettledMarkIsReportedOnce(t *testing.T) {
	for offset, reports := range map[time.Duration]int{-5 * time.Minute: 0, -2 * time.Hour: 1} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.seed(1)
			r.following()
			r.in.Set(func(s *fake.Settings) { s.ClockOffset = offset })
			r.wait(time.Minute)
			id := r.in.Insert(items, nil)
			r.wait(time.Hour)
			assert.Equal(t, reports, strings.Count(r.log.text(), "clock has gone back"))
			if reports == 0 {
				assert.Equal(t, []string{id}, idsOf(r.take()))
			}
		})
	}
}

// dated rewrites the Date header of each answer.
type dated struct {
	http.RoundTripper
	rewrite func(time.Time) time.Time
}

func (d dated) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.RoundTripper.RoundTrip(req)
	if err == nil {
		resp.Header.Set("Date", d.rewrite(time.Now()).UTC().Format(http.TimeFormat))
	}
	return resp, err
}

func TestAfterOneWildDateNewAndLateRowsComeAsSoonAsEver(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		var skew atomic.Int64
		r.transport = dated{r.transport, func(now time.Time) time.Time { return now.Add(time.Duration(skew.Swap(0))) }}
		r.seed(1)
		r.following()
		skew.Store(int64(24 * time.Hour))
		r.wait(time.Minute)

		late := r.in.Insert(items, nil, fake.Late(20*time.Second))
		prompt := r.in.Insert(items, nil)
		r.wait(time.Minute)
		assert.Equal(t, []string{prompt, late}, idsOf(r.take()))
	})
}

func TestAnExportWithDeletesEndsThoughTheClockStandsStill(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesEvent
		ids := r.seed(2)
		r.in.Delete(items, ids[0])
		r.wait(time.Minute)
		frozen := time.Now()
		r.transport = dated{r.transport, func(time.Time) time.Time { return frozen }}
		require.NoError(t, r.export())
		assert.ElementsMatch(t, []string{"read " + ids[1], "delete " + ids[0]}, summary(r.take()))
	})
}
