package fake_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

const eventsPath = "/api/global/em/jsonv2"

func TestEventsOfOneKeyFeedOneAlert(t *testing.T) {
	c := newClient(t, fake.Options{})
	for _, step := range [][2]string{{"2", "Open"}, {"5", "Open"}, {"0", "Closed"}, {"", "Closed"}, {"1", "Reopen"}} {
		answer := c.do(http.MethodPost, eventsPath, `{"records":[{"source":"s","node":"n","severity":"`+step[0]+`"}]}`)
		assert.JSONEq(t, `{"result":{"Default Bulk Endpoint":"1 events were inserted"}}`, answer.body)
		alerts := c.Rows("em_alert")
		require.Len(t, alerts, 1)
		assert.Equal(t, step[1], alerts[0]["state"])
	}
	assert.Len(t, c.Visible("em_event", "state=Error"), 1)
	assert.Equal(t, http.StatusBadRequest, c.do(http.MethodPost, eventsPath, `{"records":[{"severity":1}]}`).status)
}

func TestABadEventEndsItsCallInOneOfFourWays(t *testing.T) {
	for handling, want := range map[fake.BadEventHandling][2]int{
		fake.BadEventSkipped: {200, 2}, fake.BadEventStops: {200, 1}, fake.BadEventSpoils: {400, 0}, fake.BadEventThrows: {500, 1},
	} {
		events := fake.EventSettings{OnBadEvent: handling, Refuse: func(event fake.Row) string { return event["description"] }}
		c := newClient(t, fake.Options{Settings: fake.Settings{Events: events}})
		answer := c.do(http.MethodPost, eventsPath, `{"records":[{"node":"a"},{"description":"no"},{"node":"b"}]}`)
		assert.Equal(t, want, [2]int{answer.status, c.Count("em_event")}, handling)
	}
}
