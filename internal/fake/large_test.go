package fake_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestALargeCountIsCancelledWhateverTheLimit(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{CancelCountAbove: 2}})
	c.things("1", "2", "3")
	c.Hide("thing", "3")
	for _, r := range []reply{c.list("thing", "", "limit=1"), c.do("GET", "/api/now/stats/thing?sysparm_count=true", "")} {
		assert.Contains(t, r.body, "Transaction cancelled")
		assert.Empty(t, r.header.Get("X-Total-Count"))
	}
	assert.Equal(t, "1 2", c.ids("", "no_count=true"))
	assert.Equal(t, "2", c.list("thing", "sys_id>1", "limit=1").header.Get("X-Total-Count"))

	c.Set(func(s *fake.Settings) { s.CancelAs = fake.Cancelled500 })
	assert.Equal(t, 500, c.list("thing", "").status)
}

func TestACappedLimitIsLoweredWithoutAWord(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{MaxLimit: 2}})
	c.things("1", "2", "3", "4", "5")
	assert.Equal(t, "1 2", c.ids("", "limit=4"))
	assert.Equal(t, 4, c.Requests()[0].Limit)
	assert.Equal(t, "1", c.ids("", "limit=1"))
	assert.Equal(t, "3 4", c.ids("", "offset=2"))
	assert.Equal(t, "2", c.list("thing", "", "no_count=true").header.Get("X-Total-Count"))
	counted := c.list("thing", "", "limit=100").header
	assert.Equal(t, "5", counted.Get("X-Total-Count"))
	assert.Contains(t, counted.Get("Link"), `sysparm_offset=2>;rel="next"`)
}

func TestARacingUpdateStoresTheSameVersion(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1")
	later := fake.At(noon.Add(time.Minute))
	c.Update("thing", "1", fake.Row{"a": "first"}, later)
	want := c.Get("thing", "1")
	want["a"] = "second"
	c.Update("thing", "1", fake.Row{"a": "second"}, later, fake.Racing())
	assert.Equal(t, want, c.Get("thing", "1"))
}

func TestAnUnescapedControlCharacterBreaksOnlyAnswersThatHoldIt(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.Insert("thing", fake.Row{"sys_id": "1", "a": "x\vy"})
	c.Insert("thing", fake.Row{"sys_id": "2", "a": `\u000b` + "\n"})
	assert.Equal(t, "1 2", c.ids(""))

	c.Set(func(s *fake.Settings) { s.UnescapedControls = true })
	assert.Contains(t, c.list("thing", "").body, "\"x\vy\"")
	assert.Contains(t, c.do("GET", "/api/now/table/thing/1", "").body, "\"x\vy\"")
	assert.Equal(t, "1 2", c.ids("", "fields=sys_id"))
	assert.Equal(t, `\u000b`+"\n", c.list("thing", "sys_id=2").column("a"))
}

func TestAQueryOnAnUnindexedFieldIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		latency := fake.Latency{Unindexed: "sys_updated_on", PerScan: 3 * time.Second}
		c := newClient(t, fake.Options{Settings: fake.Settings{Latency: latency}})
		for query, want := range map[string]time.Duration{
			"sys_updated_on>2030-01-01": latency.PerScan, "ORDERBYsys_updated_on": latency.PerScan, "sys_id>1": 0,
		} {
			began := time.Now()
			c.list("thing", query, "fields=sys_updated_on")
			assert.Equal(t, want, time.Since(began), query)
		}
	})
}

func TestHeavyRowsWeighWhatWasAsked(t *testing.T) {
	c := newClient(t, fake.Options{})
	ids := c.SeedHeavy("u_heavy", 3, 100_000)
	assert.Len(t, ids, 3)
	assert.Len(t, c.list("u_heavy", "sys_id="+ids[2]).column("text"), 100_000)
}
