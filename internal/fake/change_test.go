package fake_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestLateChangesAppearWithTheirOldStamps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{Settings: fake.Settings{ClockOffset: 10 * time.Minute}})
		c.things("gone", "old")
		const stamped = "sys_updated_on=2000-01-01 00:10:00"
		c.Insert("thing", fake.Row{"sys_id": "new"}, fake.Late(2*time.Minute))
		c.Update("thing", "old", nil, fake.Late(time.Minute))
		c.Delete("thing", "gone", fake.Late(time.Minute))
		assert.Empty(t, c.ids(stamped))
		assert.Empty(t, c.list("sys_audit_delete", "").rows())

		time.Sleep(time.Minute)
		assert.Equal(t, "old", c.ids(""))
		audit := c.list("sys_audit_delete", "sys_created_on=2000-01-01 00:10:00")
		assert.Equal(t, "gone", audit.column("documentkey"))
		assert.Equal(t, "Sat, 01 Jan 2000 00:11:00 GMT", audit.header.Get("Date"))
		time.Sleep(time.Minute)
		assert.Equal(t, "new old", c.ids(stamped))
		assert.Zero(t, c.Uncommitted())
	})
}

func TestALateChangeNeverOverwritesALaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		c.things("1")
		c.Update("thing", "1", fake.Row{"a": "late", "b": "late"}, fake.Late(time.Minute))
		c.Update("thing", "1", fake.Row{"a": "later"})
		time.Sleep(time.Hour)
		assert.Subset(t, c.Get("thing", "1"), fake.Row{"a": "later", "b": "late", "sys_mod_count": "2"})
	})
}

func TestALaggingReplicaServesTheOldRows(t *testing.T) {
	for _, padding := range []int{0, 100} { // with and without an index
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, fake.Options{History: time.Minute})
			c.Seed("thing", fake.Seeding{Rows: padding})
			c.Insert("thing", fake.Row{"sys_id": "1", "a": "first"})
			c.Insert("thing", fake.Row{"sys_id": "2", "a": "deleted"})
			time.Sleep(time.Hour)
			c.Update("thing", "1", fake.Row{"a": "second"})
			time.Sleep(10 * time.Second)
			c.Update("thing", "1", fake.Row{"a": "third"})
			c.Delete("thing", "2")
			c.Insert("thing", fake.Row{"sys_id": "3", "a": "new"})
			for lag, want := range map[time.Duration]string{0: "third new", 5 * time.Second: "second deleted", time.Minute: "first deleted"} {
				c.SetFaults(fake.Next(1, fake.Fault{Lag: lag}))
				assert.Equal(t, want, c.list("thing", "aISNOTEMPTY^ORDERBYsys_id").column("a"))
			}
		})
	}
}

func TestUnstampedChangesAndRestores(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("1", "2")
	c.Update("thing", "1", fake.Row{"a": "quiet"}, fake.Unstamped())
	c.Delete("thing", "1")
	c.Delete("thing", "2", fake.Unaudited())
	assert.Equal(t, "1", c.list("sys_audit_delete", "").column("documentkey"))
	assert.True(t, c.Restore("thing", "1", fake.Unstamped()))
	assert.True(t, c.Restore("thing", "2"))
	assert.False(t, c.Restore("thing", "2"))
	assert.Equal(t, "1", c.ids("a=quiet^sys_mod_count=0^sys_updated_on="+fake.Stamp(noon)))
	assert.Equal(t, "2", c.ids("sys_updated_on>"+fake.Stamp(noon)))
}

func TestTheAuditCanBePrunedOrDenied(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.things("old", "new")
	c.Delete("thing", "old", fake.At(noon))
	c.Delete("thing", "new")
	assert.Equal(t, 1, c.PruneAudit(noon.Add(time.Second)))
	assert.Equal(t, "new", c.list("sys_audit_delete", "").column("documentkey"))
	c.SetAccess("sys_audit_delete", func(a *fake.Access) { a.DeniedAsEmpty = true })
	assert.Empty(t, c.list("sys_audit_delete", "").rows())
	c.SetAccess("sys_audit_delete", func(a *fake.Access) { a.Denied = true })
	assert.Equal(t, 403, c.list("sys_audit_delete", "").status)
}

func TestChurnIsSteadyAndDecidedByTheSeed(t *testing.T) {
	history := func(seed uint64) (body string) {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, fake.Options{Seed: seed})
			stop := c.StartChurn(fake.Churn{Table: "incident", PerSecond: 10, InsertShare: 0.5, DeleteShare: 0.1, LateShare: 0.1, LateBy: time.Second})
			time.Sleep(20*time.Second + time.Millisecond)
			stop()
			time.Sleep(time.Minute)
			assert.InDelta(t, 80, c.Count("incident"), 25)
			assert.InDelta(t, 20, c.Count("sys_audit_delete"), 12)
			body = c.list("incident", "").body + c.list("sys_audit_delete", "").body
		})
		return body
	}
	first := history(1)
	assert.Equal(t, first, history(1))
	assert.NotEqual(t, first, history(2))
}
