package fake_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestEachSwitchChangesWhatAClientSees(t *testing.T) {
	patch := func(field, value string) func(*client) string {
		return func(c *client) string {
			return c.do("PATCH", incidents+"/1", fmt.Sprintf("{%q:%q}", field, value)).record()[field]
		}
	}
	status := func(header http.Header, body string) func(*client) string {
		return func(c *client) string {
			for name, values := range header {
				c.header[name] = values
			}
			return fmt.Sprint(c.do("PATCH", incidents+"/1", body).status)
		}
	}
	for _, test := range []struct {
		settings fake.Settings
		observe  func(*client) string
		off, on  string
	}{
		{fake.Settings{KeepUnknownChoices: true}, patch("state", "99"), "1", "99"},
		{fake.Settings{DropDanglingRefs: true}, func(c *client) string {
			patch("caller_id", "nobody")(c)
			return c.Get("incident", "1")["caller_id"]
		}, "nobody", ""},
		{fake.Settings{KeepLongStrings: true}, patch("number", strings.Repeat("9", 41)), strings.Repeat("9", 40), strings.Repeat("9", 41)},
		{fake.Settings{StampUnchangedWrites: true}, patch("sys_mod_count", "7"), "0", "1"},
		{fake.Settings{RejectUnknownFields: true}, status(nil, `{"typo":1}`), "200", "400"},
		{fake.Settings{LenientHeaders: true}, status(http.Header{"Content-Type": nil}, "{}"), "400", "200"},
		{fake.Settings{NoBodyAs204: true}, status(http.Header{"X-No-Response-Body": {"true"}}, "{}"), "200", "204"},
		{fake.Settings{NoBasicAuth: true}, status(nil, "{}"), "200", "401"},
		{fake.Settings{RequireMFA: true}, func(c *client) string { return c.list("thing", "").header.Get("X-MFA_TOKEN") }, "", "invalid"},
		{fake.Settings{OmitTotal: true}, func(c *client) string { return c.list("incident", "").header.Get("X-Total-Count") }, "1", ""},
		{fake.Settings{NoClientCredentials: true}, func(c *client) string { return c.grant("client_credentials").Error }, "", "server_error"},
		{fake.Settings{FreshTokens: true}, func(c *client) string {
			first := c.grant("client_credentials")
			return fmt.Sprint(first.Access == c.grant("client_credentials").Access)
		}, "true", "false"},
		{fake.Settings{JournalUnderBase: true}, func(c *client) string {
			patch("comments", "note")(c)
			return c.list("sys_journal_field", "").column("name")
		}, "incident", "task"},
		{fake.Settings{BatchItemLimit: 1}, func(c *client) string { return strings.Join(c.createInBatch("a", "b").Unserviced, " ") }, "", "b"},
		{fake.Settings{ShuffleBatchRuns: true}, func(c *client) string {
			c.createInBatch(strings.Split("abcdefgh", "")...)
			return fmt.Sprint(c.list("incident", "ORDERBYnumber").column("sys_id") == "1 a b c d e f g h")
		}, "true", "false"},
		{fake.Settings{UserZone: time.FixedZone("Asia/Tokyo", 9*3600)}, func(c *client) string {
			return c.list("sys_user", "sys_id=javascript:gs.getUserID()").column("time_zone")
		}, "", "Asia/Tokyo"},
	} {
		for want, settings := range map[string]fake.Settings{test.off: {}, test.on: test.settings} {
			c := newClient(t, fake.Options{Settings: settings})
			c.Insert("incident", fake.Row{"sys_id": "1"})
			assert.Equal(t, want, test.observe(c), "%+v", settings)
		}
	}
}

func TestABusinessRuleCanRewriteValues(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.SetAccess("incident", func(a *fake.Access) {
		a.BeforeWrite = func(attempt fake.Attempt, values fake.Row) { values["priority"] = attempt.Row["urgency"] }
	})
	assert.Equal(t, "1", c.do("POST", incidents, `{"urgency":"1","priority":"4"}`).record()["priority"])
}
