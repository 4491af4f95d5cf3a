package eventapi_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/eventapi"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestEventsShareCallsAndNothingIsRead(t *testing.T) {
	run(t, "", fake.EventSettings{}, func(r *rig) {
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 1600}, applytest.Tally(r.Write(r.firings(1600)...)))
		assert.Equal(r, 1600, r.In.Count("em_event"))
		assert.Equal(r, 1+8, r.In.Stats().Requests, "one to log in, and one for each slot")
		assert.Zero(r, r.In.Stats().Reads)
	})
}

func TestAnAlertKeepsItsOrderWhateverTheMessagesKeys(t *testing.T) {
	for _, identity := range []string{`"message_key":"%s"`, `"source":"s","node":"%s"`} {
		run(t, identity, fake.EventSettings{}, func(r *rig) {
			r.FailNextWrite(fake.Fault{Kind: fake.BadGateway, RunsAfter: 4 * time.Second})
			r.Write(r.Message("a", `{"severity":1,`+identity+`}`, "Web1"), r.Message("b", `{"severity":0,`+identity+`}`, "web1"))
			time.Sleep(time.Minute)
			alerts := r.In.Rows("em_alert")
			require.Len(r, alerts, 1)
			assert.Equal(r, []string{"Closed", "3"}, []string{alerts[0]["state"], alerts[0]["event_count"]})
		})
	}
}

func refuseByType(event fake.Row) string { return event["type"] }

func TestABadEventFailsAloneAndNothingIsLost(t *testing.T) {
	const uncounted, reason = `event "bad": the instance counted 0 events`, "No such type"
	for handling, want := range map[fake.BadEventHandling]string{
		fake.BadEventSkipped: uncounted, fake.BadEventStops: uncounted, fake.BadEventGarbles: "not valid JSON",
		fake.BadEventSpoils: reason, fake.BadEventThrows: reason, fake.BadEventHides: reason,
	} {
		for _, emptyRefused := range []bool{false, true} {
			settings := fake.EventSettings{OnBadEvent: handling, Refuse: refuseByType, EmptyRefused: emptyRefused}
			run(t, fmt.Sprint(handling, " ", emptyRefused), settings, func(r *rig) {
				r.Slots = 1
				messages := r.firings(100)
				messages[41] = r.Message("", `{"message_key":"bad","severity":1,"type":"No such type"}`)
				results := r.Write(messages...)
				assert.Equal(r, 99, applytest.Tally(results)[apply.Created])
				assert.Equal(r, 99, r.In.Count("em_alert"))
				assert.Less(r, r.In.Stats().Requests, 70)
				assert.ErrorContains(r, results[41].Err, want)
				if want == reason {
					assert.Equal(r, reason, results[41].Message)
				}
			})
		}
	}
}

func TestManyBadEventsAtTheEndOfAStreamAreNoOutage(t *testing.T) {
	for _, handling := range []fake.BadEventHandling{fake.BadEventSkipped, fake.BadEventSpoils} {
		for _, bad := range []int{1, 5, 50} {
			settings := fake.EventSettings{OnBadEvent: handling, Refuse: refuseByType, EmptyRefused: true}
			run(t, fmt.Sprint(handling, " ", bad), settings, func(r *rig) {
				r.Slots = 1
				r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 10 * time.Millisecond })
				messages, began := r.firings(100-bad), time.Now()
				for i := range bad {
					messages = append(messages, r.Message("", `{"message_key":"bad%d","severity":1,"type":"No such type"}`, i))
				}
				defer time.AfterFunc(time.Hour, func() { r.switches(func(s *fake.EventSettings) { s.Refuse = nil }) }).Stop()
				assert.Equal(r, map[apply.Outcome]int{apply.Created: 100 - bad, apply.Rejected: bad}, applytest.Tally(r.Write(messages...)))
				assert.Less(r, time.Since(began), r.Policy.OutageGracePeriod)
			})
		}
	}
}

func TestRefusedEventsInARowAreNoOutage(t *testing.T) {
	run(t, "", fake.EventSettings{OnBadEvent: fake.BadEventSpoils, Refuse: func(fake.Row) string { return "No" }}, func(r *rig) {
		assert.Equal(r, map[apply.Outcome]int{apply.Rejected: 10}, applytest.Tally(r.Write(r.firings(10)...)))
	})
}

func TestAMissingRoleOrPluginHoldsEveryEvent(t *testing.T) {
	for name, c := range map[string]struct {
		settings fake.EventSettings
		events   int
	}{
		"a 400, and one event":   {fake.EventSettings{RoleMissing: fake.RoleAs400}, 1},
		"a 400":                  {fake.EventSettings{RoleMissing: fake.RoleAs400}, 100},
		"a 400 after the body":   {fake.EventSettings{RoleMissing: fake.RoleAsLate400}, 1},
		"a 400 without a reason": {fake.EventSettings{OnBadEvent: fake.BadEventSpoils, Refuse: func(fake.Row) string { return "Bad Request" }}, 20},
		"a 403":                  {fake.EventSettings{RoleMissing: fake.RoleAs403}, 1},
		"a count of 0":           {fake.EventSettings{RoleMissing: fake.RoleAsNothing}, 100},
		"no plugin":              {fake.EventSettings{PluginMissing: true}, 1},
	} {
		run(t, name, c.settings, func(r *rig) {
			time.AfterFunc(time.Hour, func() { r.switches(func(s *fake.EventSettings) { *s = fake.EventSettings{} }) })
			assert.Equal(r, map[apply.Outcome]int{apply.Created: c.events}, applytest.Tally(r.Write(r.firings(c.events)...)))
			assert.Equal(r, c.events, r.In.Count("em_event"))
			assert.Positive(r, r.Warned("role"))
			assert.Zero(r, r.Warned("table's ACLs"), "they do not decide")
			assert.Less(r, r.In.Stats().Requests, 1000)
		})
	}
}

func TestARefusalOfAnEmptyCallIsToldFromAMissingRole(t *testing.T) {
	for words, wantsAnEvent := range map[string]bool{
		"Invalid payload": true, "No events to insert": true, "Send at least one event": true,
		"Bad Request": false, "No events are taken without the role": false,
	} {
		run(t, words, fake.EventSettings{}, func(r *rig) {
			r.AnswerPosts(http.StatusBadRequest, fmt.Sprintf(`{"error":{"message":%q},"status":"failure"}`, words))
			r.Started()
			assert.Equal(r, wantsAnEvent, eventapi.MayWantAnEvent(eventapi.SendNothing(r.Context(), r.Client)))
		})
	}
}

func TestALoneEventOutlastsAnHourOfServerErrors(t *testing.T) {
	run(t, "", fake.EventSettings{}, func(r *rig) {
		r.Started()
		r.In.SetFaults(func(fake.Request) fake.Fault { return fake.Fault{Kind: fake.ServerError} })
		time.AfterFunc(time.Hour, func() { r.In.SetFaults(nil) })
		assert.NoError(r, r.Write(r.firings(1)...)[0].Err)
	})
}

func TestCallsShrinkToWhatAGatewayTakes(t *testing.T) {
	run(t, "", fake.EventSettings{MaxEvents: 60}, func(r *rig) {
		r.Write(r.firings(1600)...)
		r.In.ResetJournal()
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 1600}, applytest.Tally(r.Write(r.firings(1600)...)))
		r.In.ResetJournal()
		r.Write(r.firings(1600)...)
		assert.Equal(r, map[int]int{200: 32}, r.In.Stats().ByStatus)
		assert.Equal(r, 3*1600, r.In.Count("em_event"))
	})
}

func TestAWrongPasswordEndsTheStart(t *testing.T) {
	run(t, "", fake.EventSettings{}, func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.Password = "other" })
		assert.ErrorIs(r, r.Restart(), apply.ErrPermanent)
	})
}
