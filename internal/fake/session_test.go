package fake_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func (c *client) joinNewSession() {
	c.header.Del("Cookie")
	c.header.Set("Cookie", "JSESSIONID="+(&http.Response{Header: c.list("thing", "").header}).Cookies()[0].Value)
}

func TestEachRequestWithoutACookieLeavesASessionUntilItIdlesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		c.burst(5)
		c.joinNewSession()
		time.Sleep(4 * time.Minute)
		c.burst(3)
		assert.Equal(t, 6, c.LiveSessions())
		time.Sleep(time.Minute)
		assert.Equal(t, 1, c.LiveSessions())
		assert.Equal(t, 6, c.Stats().MaxSessions)
	})
}

func TestARequestThatOutlivesItsAnswerKeepsItsSessionBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		c.joinNewSession()
		c.SetFaults(fake.Next(1, fake.Fault{Kind: fake.BadGateway, RunsAfter: time.Minute}))
		c.burst(1)
		assert.Equal(t, time.Minute, c.burst(1))
	})
}
