package shape_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

func TestSchemaIsSortedAndTheSameWhicheverRowsCome(t *testing.T) {
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 50})
	for _, mode := range []shape.Mode{shape.Strings, shape.Typed} {
		conf := shape.Config{Table: "incident", Mode: mode, Display: shape.DisplayAll, ReferenceLinks: true}
		r := newRig(t, in, conf)
		assert.Nil(t, r.Schema())
		require.NoError(t, r.Prepare(t.Context()))
		before := r.Schema()
		assert.True(t, slices.IsSortedFunc(before.Fields, func(a, b shape.Field) int { return strings.Compare(a.Name, b.Name) }))

		result := r.shapeTable()
		assert.Same(t, before, result.Schema)
		assert.Nil(t, result.Errs)
		assert.Len(t, members(t, result.Bodies[0]), len(before.Fields))
		assert.Same(t, before, r.shapeRow(`{"number":"every other field is hidden"}`).Schema)
		assert.Equal(t, before, newRig(t, in, conf).shapeRow(`{"active":"true"}`).Schema)
		assert.Empty(t, r.warnings)
	}
}

func TestTypesComeFromParentsDotWalksAndOverrides(t *testing.T) {
	for _, plain := range []bool{false, true} {
		in := fake.New(fake.Options{PlainInternalType: plain})
		r := newRig(t, in, shape.Config{
			Table: "incident", Mode: shape.Typed, Types: map[string]string{"order": "Long", "ordr": "long"},
			Fields: []string{"active", "reopen_count", "order", "caller_id.manager.locked_out", "number.nothing"},
		})
		require.NoError(t, r.Prepare(t.Context()))
		assert.Equal(t, map[string]shape.Type{
			"active": shape.Boolean, "reopen_count": shape.Int32, "order": shape.Int64,
			"caller_id.manager.locked_out": shape.Boolean, "number.nothing": shape.String,
		}, typesOf(r.Schema()))
		assert.Equal(t, 2, dictionaryReads(in), "incident and sys_user, once each")
		require.Len(t, r.warnings, 2)
		assert.Contains(t, r.warnings[0], "number.nothing")
		assert.Contains(t, r.warnings[1], "ordr")
	}
}

func TestWithoutDictionaryRights(t *testing.T) {
	for _, denied := range []string{"sys_db_object", "sys_dictionary"} {
		for _, access := range []fake.Access{{Denied: true}, {DeniedAsEmpty: true}} {
			in := withTable("n:integer", "b:boolean")
			in.SetAccess(denied, func(a *fake.Access) { *a = access })

			err := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Typed}).Prepare(t.Context())
			require.ErrorIs(t, err, catalog.ErrNoDictionary)
			assert.ErrorContains(t, err, "grant the user read access")
			assert.False(t, servicenow.IsTransient(err))

			overridden := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Typed, Types: map[string]string{"n": "long"}})
			assert.Equal(t, `{"n":1,"b":"true"}`, string(overridden.shapeRow(`{"n":"1","b":"true"}`).Bodies[0]))
			assert.Len(t, overridden.warnings, 1)

			text := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Strings})
			assert.Nil(t, text.shapeRow(`{}`).Schema)
			text.shapeRow(`{"n":"1"}`)
			grown := text.shapeRow(`{"b":"true"}`).Schema
			assert.Equal(t, []shape.Field{{Name: "b", Type: shape.String}, {Name: "n", Type: shape.String}}, grown.Fields)
			assert.Same(t, grown, text.shapeRow(`{"n":"1"}`).Schema)
		}
	}
}

func TestViewIsTypedThroughItsPrefixesOrElseWarnsOnce(t *testing.T) {
	in := withTable("n:integer")
	in.Insert("u_thing", fake.Row{"n": "5"})
	in.DefineView(fake.View{Name: "u_view", Tables: []fake.ViewTable{{Table: "u_thing", Prefix: "th"}}})
	conf := shape.Config{Table: "u_view", Mode: shape.Typed}

	blind := newRig(t, in, conf)
	assert.Equal(t, `"5"`, members(t, blind.shapeTable().Bodies[0])["th_n"])
	require.Len(t, blind.warnings, 1)
	assert.Contains(t, blind.warnings[0], "database view")

	in.Define(table("sys_db_view", "name"))
	in.Define(table("sys_db_view_table", "view:reference:sys_db_view", "table", "variable_prefix"))
	in.Insert("sys_db_view_table", fake.Row{"view": in.Insert("sys_db_view", fake.Row{"name": "u_view"}), "table": "u_thing", "variable_prefix": "th"})
	sighted := newRig(t, in, conf)
	assert.Equal(t, `5`, members(t, sighted.shapeTable().Bodies[0])["th_n"])
	assert.Empty(t, sighted.warnings)
}

func TestAddedColumnIsTypedFromItsFirstRow(t *testing.T) {
	in := withTable()
	id := in.Insert("u_thing", nil)
	r := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Typed})
	before := r.shapeTable().Schema
	in.AddColumn("u_thing", fake.Column{Name: "u_new", Type: "integer"})
	in.Update("u_thing", id, fake.Row{"u_new": "3"})
	rows := r.rows()

	in.SetFaults(fake.Next(10, fake.Fault{Kind: fake.Unavailable}))
	for range 10 {
		_, err := r.Shape(t.Context(), rows)
		require.True(t, servicenow.IsTransient(err), "%v", err)
	}
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			result, err := r.Shape(t.Context(), rows)
			if assert.NoError(t, err) {
				assert.Contains(t, string(result.Bodies[0]), `"u_new":3`)
			}
		})
	}
	callers.Wait()
	assert.Equal(t, 2, dictionaryReads(in))
	assert.Equal(t, shape.Int32, typesOf(r.Schema())["u_new"])
	assert.NotContains(t, typesOf(before), "u_new")
}

func TestDictionaryIsReadAgainOnlySoOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := withTable()
		r := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Typed})
		for i := range 50 {
			row := fmt.Sprintf(`{"u_%d":"1"}`, i)
			assert.Equal(t, row, string(r.shapeRow(row).Bodies[0]))
		}
		assert.Equal(t, 1+5, dictionaryReads(in))

		in.AddColumn("u_thing", fake.Column{Name: "u_49", Type: "integer"})
		time.Sleep(time.Minute)
		assert.Equal(t, `{"u_49":1}`, string(r.shapeRow(`{"u_49":"1"}`).Bodies[0]), "the look-up that was put off is made up for")

		in.ResetJournal()
		schema := r.Schema()
		for range 60 {
			time.Sleep(time.Minute)
			assert.Same(t, schema, r.shapeRow(`{"u_0":"1"}`).Schema)
		}
		assert.Equal(t, 4, dictionaryReads(in))
	})
}

func TestTypesOutliveTheRightToTheDictionary(t *testing.T) {
	in := withTable("n:integer")
	r := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Typed})
	require.NoError(t, r.Prepare(t.Context()))
	in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = true })
	assert.Equal(t, `{"n":1,"u_new":"2"}`, string(r.shapeRow(`{"n":"1","u_new":"2"}`).Bodies[0]))
	assert.Contains(t, r.warnings[0], "stays in use")
}
