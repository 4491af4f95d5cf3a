package tableapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func poisoned(req fake.Request) bool {
	return req.IsWrite() && strings.Contains(string(req.Body), `"bad"`)
}

func TestManyMessagesForOneBadRecordAreNoOutage(t *testing.T) {
	for outcome, arrange := range map[apply.Outcome]func(*rig){
		apply.Rejected: func(r *rig) {
			r.access(func(a *fake.Access) { a.WriteACL = func(a fake.Attempt) bool { return a.Row["description"] != "bad" } })
		},
		apply.Unknown: func(r *rig) { failing(poisoned, fake.Fault{Kind: fake.ServerError})(r, true) },
	} {
		run(t, string(outcome), func(r *rig) {
			id := r.In.Insert("incident", fake.Row{})
			arrange(r)
			for range 5 {
				assert.Equal(r, outcome, r.one("patch", `{"sys_id":%q,"description":"bad"}`, id).Outcome)
			}
			assert.Equal(r, apply.Updated, r.one("patch", `{"sys_id":%q,"description":"good"}`, id).Outcome)
		})
	}
}

func (r *rig) patches(n int) (messages []tableapi.Message) {
	for range n {
		messages = append(messages, r.message("patch", `{"sys_id":%q,"state":2}`, r.In.Insert("incident", fake.Row{})))
	}
	return messages
}

func TestFlakyInstanceFailsNoGoodRecord(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.Retry = servicenow.DefaultRetry
		r.Retry.InitialInterval, r.Retry.MaxInterval = 20*time.Millisecond, 200*time.Millisecond
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 10 * time.Millisecond })
		messages := r.patches(500)
		r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Sometimes(1, 0.5, fake.Fault{Kind: fake.ServerError})))
		assert.Equal(r, map[apply.Outcome]int{apply.Updated: 500}, applytest.Tally(r.Write(messages...)))
	})
}

func TestUnavailableIsTheRecordsFaultOnlyWhenOtherWritesSucceed(t *testing.T) {
	for others, want := range map[int]apply.Outcome{0: apply.Created, 50: apply.Unknown} {
		run(t, string(want), func(r *rig) {
			r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
			toggle := failing(poisoned, fake.Fault{Kind: fake.Unavailable})
			toggle(r, true)
			defer time.AfterFunc(time.Hour, func() { toggle(r, false) }).Stop()
			results := r.Write(append([]tableapi.Message{r.message("create", `{"description":"bad"}`)}, r.creates(others)...)...)
			assert.Equal(r, want, results[0].Outcome)
		})
	}
}
