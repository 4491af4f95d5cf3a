package eventapi_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/eventapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type rig struct{ *applytest.Rig[apply.Message] }

// newRig has a user who may read nothing.
func newRig(t *testing.T, options fake.Options) *rig {
	r, in := &rig{}, fake.New(options)
	in.SetAccess("em_event", func(a *fake.Access) { a.Denied = true })
	r.Rig = applytest.NewRig(t, in, func(client *servicenow.Client) apply.Target[apply.Message] { return eventapi.New(client, r) })
	return r
}

func run(t *testing.T, name string, events fake.EventSettings, test func(*rig)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) { test(newRig(t, fake.Options{Settings: fake.Settings{Events: events}})) })
	})
}

func (r *rig) switches(change func(*fake.EventSettings)) {
	r.In.Set(func(s *fake.Settings) { change(&s.Events) })
}

// firings returns an event for each of n alerts.
func (r *rig) firings(n int) (messages []apply.Message) {
	for i := range n {
		messages = append(messages, r.Message("", `{"message_key":"k%d","severity":2}`, i))
	}
	return messages
}

func TestValuesReachTheWireForm(t *testing.T) {
	for fields, want := range map[string]fake.Row{
		`"severity":1`:                   {"severity": "1"},
		`"severity":" Major "`:           {"severity": "2"},
		`"severity":"INFO"`:              {"severity": "5"},
		`"severity":"WARN","Severity":1`: {"severity": "4"},
		`"severity":4.0,"node":null`:     {"severity": "4", "node": ""},
		`"resolution_state":"closing"`:   {"severity": "0", "resolution_state": "Closing"},

		`"severity":"3","node":12345678901234567890,"type":true`:             {"node": "12345678901234567890", "type": "true"},
		`"severity":3,"description":"a\"}]}, ^&\n"`:                          {"description": "a\"}]}, ^&\n"},
		`"severity":3,"time_of_event":"2026-01-31T23:30:00.123456789-02:00"`: {"time_of_event": "2026-02-01 01:30:00"},
		`"severity":3,"time_of_event":"2026-01-31 23:30:00"`:                 {"time_of_event": "2026-01-31 23:30:00"},
		`"severity":3,"time_of_event":"2026-01-31T23:30+01:00"`:              {"time_of_event": "2026-01-31 22:30:00"},

		`"severity":3,"additional_info":{"n":1e3,"up":false,"none":null,"in":{"a": [1]}}`: {
			"additional_info": `{"n":"1000","up":"false","none":"","in":"{\"a\":[1]}"}`,
		},
		`"severity":3,"additional_info":" {\"n\": 1}"`: {"additional_info": `{"n":"1"}`},
		`"severity":3,"additional_info":"plain"`:       {"additional_info": "plain"},
	} {
		run(t, fields, fake.EventSettings{}, func(r *rig) {
			require.NoError(r, r.Write(r.Message("", "\ufeff{%s}\r\n", fields))[0].Err)
			stored := r.In.Rows("em_event")[0]
			assert.Equal(r, "Processed", stored["state"])
			assert.Subset(r, stored, want)
		})
	}
}

func TestWhatCannotBeAnEventIsRejectedUnsent(t *testing.T) {
	for want, body := range map[string]string{
		"has no severity":         `{"node":"a","severity":""}`,
		`"6" is not a severity`:   `{"severity":6}`,
		`"bad" is not a severity`: `{"severity":"bad"}`,
		"not a time in ISO 8601":  `{"severity":1,"time_of_event":1769900000}`,
		"give New or Closing":     `{"severity":1,"resolution_state":"done"}`,
		"into additional_info":    `{"severity":1,"labels":{"a":"b"}}`,
		"name it message_key":     `{"severity":1,"messageKey":"a"}`,
		"name it severity":        `{"Severity":1}`,
		"root = this.records":     `{"records":[{"severity":1}]}`,
		"unarchive":               `[{"severity":1}]`,
		"limit for an event":      `{"severity":1,"description":"` + strings.Repeat("x", 1<<20) + `"}`,
		"not valid JSON":          `{"severity":1,"additional_info":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
		"with severity 0":         "",
	} {
		run(t, want, fake.EventSettings{}, func(r *rig) {
			message := r.Message("", body)
			message.Tombstone = body == ""
			result := r.Write(message)[0]
			assert.Equal(r, apply.ClassInvalid, result.Class)
			assert.ErrorContains(r, result.Err, want)
			assert.Zero(r, result.Attempts)
		})
	}
}

func TestALongValueIsNamedWhetherItIsCutOrRefused(t *testing.T) {
	for _, refused := range []bool{false, true} {
		run(t, fmt.Sprint("refused ", refused), fake.EventSettings{LongIsBad: refused}, func(r *rig) {
			result := r.Write(r.Message("", `{"severity":1,"source":%q,"node":%q}`, strings.Repeat("é", 100), strings.Repeat("n", 101)))[0]
			assert.Equal(r, []string{"node"}, result.Dropped)
			if refused {
				assert.ErrorContains(r, result.Err, "too long: node")
			} else {
				assert.NoError(r, result.Err)
				assert.Equal(r, 1, r.Warned("may have cut"))
			}
		})
	}
}
