package live

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/status"
)

var alerts = status.Ends{Cluster: "prod", Direction: status.ToServiceNow, Topic: "alerts", ServiceNowTopic: "sn_streamconnect.alerts"}

func TestReplicationKeepsEachMinuteOfTheLastHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := NewReplication(alerts), time.Now().UTC()
		r.Observe(Observation{Messages: 2, Bytes: 20})
		time.Sleep(59 * time.Second)
		r.Observe(Observation{Messages: 1, Bytes: 10})
		time.Sleep(59 * time.Minute)
		assert.Equal(t, status.StateIdle, r.Describe().State)
		r.Observe(Observation{Messages: 5, Bytes: 50})
		d := r.Describe()
		assert.Equal(t, status.StateRunning, d.State)
		assert.Equal(t, began, d.MinutesFrom)
		assert.Equal(t, []int64{3, 0, 5, 30}, []int64{d.MessagesPerMinute[0], d.MessagesPerMinute[1], d.MessagesPerMinute[59], d.BytesPerMinute[0]})

		time.Sleep(time.Second)
		r.Observe(Observation{Messages: 7})
		d = r.Describe()
		assert.Equal(t, append(make([]int64, 58), 5, 7), d.MessagesPerMinute)
		assert.EqualValues(t, 15, d.Messages)
	})
}

type lines chan string

func (l lines) Infof(format string, args ...any) { l <- fmt.Sprintf("info "+format, args...) }
func (l lines) Warnf(format string, args ...any) { l <- fmt.Sprintf("warn "+format, args...) }

func TestTroubleKeepsItsStartAndIsLoggedAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const line = " Replication status: alerts [prod] -> sn_streamconnect.alerts [SN] state="
		registry, r, log, began := &Registry{}, NewReplication(alerts), make(lines), time.Now()
		leave := registry.JoinReplication(r)
		go registry.LogReplications(t.Context(), log, time.Minute)
		r.Observe(Observation{State: status.StateFailed, Side: status.SideSource, Error: "no answer", Lag: 4, Messages: 1, Bytes: 9})
		assert.Equal(t, "warn"+line+"failed messages=1 bytes=9 lag=4 error_since=2000-01-01T00:00:00Z side=source error=no answer", <-log)
		assert.Equal(t, time.Second, time.Since(began))

		r.SetFailure(errors.New("cannot open https://pat:secret@registry"))
		assert.Regexp(t, "failed messages=0 .* error_since=2000-01-01T00:00:00Z side=stream error=cannot open https://[^:]*@registry$", <-log)
		assert.Equal(t, 2*time.Second, time.Since(began), "the trouble of another side is news")

		r.SetFailure(errors.New("in other words"))
		assert.Contains(t, <-log, "error=in other words")
		assert.Equal(t, time.Minute, time.Since(began))

		r.SetFailure(nil)
		r.Observe(Observation{})
		assert.Equal(t, "info"+line+"idle messages=0 bytes=0 lag=0", <-log)

		r.SetActive(false)
		r.Observe(Observation{State: status.StateFailed, Error: "from a stream that is stopping"})
		d := registry.Replications()[0]
		assert.Equal(t, []any{status.StateInactive, "", time.Time{}}, []any{d.State, d.Error, d.ErrorSince})
		leave()
		assert.Empty(t, registry.Replications())
	})
}
