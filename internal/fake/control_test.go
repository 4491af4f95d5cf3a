package fake_test

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func steer(control *fake.Control, method, target string) string {
	w := httptest.NewRecorder()
	control.ServeHTTP(w, httptest.NewRequest(method, target, nil))
	return w.Body.String()
}

func TestTheControlEndpointSteersTheInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		control := fake.NewControl(c.Instance)
		defer control.Close()
		c.Seed("incident", fake.Seeding{Rows: 10})
		assert.JSONEq(t, `{"updated":4}`, steer(control, "POST", "/fake/bulk-update?rows=4"))
		assert.Len(t, c.list("incident", "sys_mod_count=1").rows(), 4)
		assert.Contains(t, steer(control, "GET", "/fake/stats"), `"rows":4`)
		steer(control, "POST", "/fake/reset")
		assert.Zero(t, c.Stats().Requests)

		steer(control, "POST", "/fake/churn?rate=2&inserts=1")
		steer(control, "POST", "/fake/latency?request=2600ms&slots=1")
		assert.Equal(t, 5200*time.Millisecond, c.burst(2))
		steer(control, "POST", "/fake/churn?rate=0")
		time.Sleep(time.Minute)
		assert.JSONEq(t, `{"rows":20,"visible":20}`, steer(control, "GET", "/fake/count"))
	})
}

func TestTheControlEndpointNamesBadParameters(t *testing.T) {
	control := fake.NewControl(fake.New(fake.Options{}))
	for target, want := range map[string]string{
		"/fake/latency?request=50":    "request must be a duration",
		"/fake/latency?requests=50ms": `unknown parameter "requests"; this endpoint takes request, value, write, slots`,
		"/fake/churn?rate=-1":         "rate must be a number from 0 to 100000",
		"/fake/bulk-update?table=x":   `there is no table "x"`,
	} {
		assert.Contains(t, steer(control, "POST", target), want)
	}
}
