package fake_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestABaseTableServesSubclassRowsWithItsOwnColumns(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.Insert("cmdb_ci", fake.Row{"sys_id": "1"})
	c.Insert("cmdb_ci_linux_server", fake.Row{"sys_id": "2", "os": "Linux"})
	page := c.list("cmdb_ci", "ORDERBYsys_id")
	assert.Equal(t, "cmdb_ci cmdb_ci_linux_server", page.column("sys_class_name"))
	assert.NotContains(t, page.body, "Linux")
	assert.Equal(t, "2", c.list("cmdb_ci_server", "").column("sys_id"))
	assert.Equal(t, "2", c.list("cmdb_ci", "sys_class_nameINSTANCEOFcmdb_ci_computer").column("sys_id"))
	c.Set(func(s *fake.Settings) { s.SubclassColumns = true })
	assert.Contains(t, c.list("cmdb_ci", "").body, `"os":"Linux"`)
}

func TestTheDictionaryDescribesTablesAndNewColumns(t *testing.T) {
	c := newClient(t, fake.Options{})
	assert.Equal(t, "task", c.list("sys_db_object", "name=incident", "fields=super_class.name").column("super_class.name"))
	assert.Contains(t, c.list("sys_db_object", "name=incident", "fields=super_class").body, `"link":`)
	assert.Equal(t, "incident task", c.list("sys_dictionary", "nameINtask,incident^element=state^ORDERBYname").column("name"))
	assert.Equal(t, "state", c.list("sys_dictionary_override", "name=incident").column("element"))
	assert.Len(t, c.list("sys_dictionary", "name=thing^elementISEMPTY").rows(), 1)

	c.Insert("incident", nil)
	c.AddColumn("task", fake.Column{Name: "u_paid", Type: "currency"})
	assert.Equal(t, "0", c.list("incident", "").column("u_paid"))
	assert.JSONEq(t, `{"result":[{"internal_type":{"link":"`+fake.URL+`/api/now/table/sys_glide_object?name=currency","value":"currency"},
		"internal_type.scalar_type":"decimal"}]}`, c.list("sys_dictionary", "element=u_paid", "fields=internal_type,internal_type.scalar_type").body)

	plain := newClient(t, fake.Options{PlainInternalType: true})
	assert.Equal(t, "longint", plain.list("sys_dictionary", "name=thing^element=n").column("internal_type"))
}

func TestALargeCMDBHasMoreClassesThanFitInAURL(t *testing.T) {
	c := newClient(t, fake.Options{LargeCMDB: true})
	var classes []string
	for level := "cmdb_ci"; level != ""; {
		var next []string
		for parent := range strings.FieldsSeq(level) {
			next = append(next, strings.Fields(c.list("sys_db_object", "super_class.name="+parent, "fields=name").column("name"))...)
		}
		classes, level = append(classes, next...), strings.Join(next, " ")
	}
	assert.Greater(t, len(classes), 700)
	assert.Contains(t, classes, "u_device_709")
	assert.Equal(t, 414, c.list("sys_audit_delete", "tablenameIN"+strings.Join(classes, ",")).status)
}

func TestALogTableHasNoUpdateStampAndCountsShards(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.Seed("syslog", fake.Seeding{Rows: 100})
	page := c.list("syslog", "sys_updated_on>2999-01-01")
	assert.Len(t, page.rows(), 100)
	assert.NotContains(t, page.body, "sys_updated_on")
	c.list("syslog", "sys_created_on>="+fake.Stamp(c.Now().Add(time.Hour)))
	requests := c.Requests()
	assert.Equal(t, []int{8, 1}, []int{requests[0].Shards, requests[1].Shards})
	assert.Equal(t, "syslog", c.list("sys_table_rotation", "").column("name"))
}

func TestAViewRepeatsKeysAndCannotSeekOnItsID(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.DefineView(fake.View{Name: "incident_thing", Tables: []fake.ViewTable{
		{Table: "incident", Prefix: "inc"}, {Table: "thing", Prefix: "th", On: "a", Equals: "inc_sys_id", LeftJoin: true},
	}})
	c.Insert("incident", fake.Row{"sys_id": "i"})
	c.Insert("incident", fake.Row{"sys_id": "lone"})
	c.Insert("thing", fake.Row{"sys_id": "1", "a": "i"})
	c.Insert("thing", fake.Row{"sys_id": "2", "a": "i"})
	page := c.list("incident_thing", "sys_id>zzz^ORDERBYinc_sys_id")
	require.Equal(t, "i i lone", page.column("inc_sys_id"))
	assert.Equal(t, 3, strings.Count(page.column("sys_id"), "__ENC__"))
	assert.NotContains(t, page.rows()[0], "sys_updated_on")

	c.Hide("thing", "1")
	c.Update("thing", "2", fake.Row{"b": "new"})
	assert.Equal(t, "new", c.list("incident_thing", "inc_sys_id=i").column("th_b"))
	assert.Empty(t, c.list("sys_db_object", "name=incident_thing").rows())
	assert.Equal(t, 403, c.do("POST", "/api/now/table/incident_thing", "{}").status)
}
