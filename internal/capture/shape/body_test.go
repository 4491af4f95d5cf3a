package shape_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestValidateNamesWhatIsWrong(t *testing.T) {
	for want, conf := range map[string]shape.Config{
		"raw, strings or typed":       {Mode: "avro"},
		"false, true or all":          {Display: "both"},
		"use display_value all":       {Mode: shape.Typed, Display: shape.DisplayTrue},
		"only with schema_mode typed": {Mode: shape.Strings, Types: map[string]string{"a": "long"}},
		`a the unknown type "int8"`:   {Mode: shape.Typed, Types: map[string]string{"a": "int8"}},
	} {
		assert.ErrorContains(t, conf.Validate(), want)
	}
	for _, name := range append(shape.TypeNames(), " Long") {
		assert.NoError(t, shape.Config{Mode: shape.Typed, Types: map[string]string{"a": name}}.Validate())
	}
}

func TestRawRowsPassUntouchedWithNoRequest(t *testing.T) {
	in := withTable()
	for _, display := range []shape.Display{shape.DisplayFalse, shape.DisplayAll} {
		r := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Raw, Display: display})
		row := []byte(`{ "a" : {"value":"1","display_value":"One"} }`)
		require.NoError(t, r.Prepare(t.Context()))
		result, err := r.Shape(t.Context(), [][]byte{row})
		require.NoError(t, err)
		assert.Same(t, &row[0], &result.Bodies[0][0])
		assert.Nil(t, result.Schema)
		assert.Nil(t, r.Schema())
	}
	assert.Zero(t, in.Stats().Requests)
}

func TestRawLabelsAreWhatTheInstanceWouldHaveSent(t *testing.T) {
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 20})
	for _, links := range []bool{false, true} {
		r := newRig(t, in, shape.Config{Table: "incident", Mode: shape.Raw, Display: shape.DisplayTrue, ReferenceLinks: links})
		resp, err := r.client.Send(t.Context(), servicenow.Request{Method: http.MethodGet, Path: servicenow.TablePath("incident"), Query: url.Values{
			"sysparm_query": {"ORDERBYsys_id"}, "sysparm_display_value": {"true"}, "sysparm_exclude_reference_link": {strconv.FormatBool(!links)},
		}})
		require.NoError(t, err)
		var want struct{ Result []json.RawMessage }
		require.NoError(t, json.Unmarshal(resp.Body, &want))
		bodies := r.shapeTable().Bodies
		require.Len(t, bodies, 20)
		for i, body := range bodies {
			assert.Equal(t, string(want.Result[i]), string(body))
		}
	}
}

func TestFlatLayouts(t *testing.T) {
	const (
		stored = `{"n":"2","who":{"link":"L","value":"id"},"nobody":""}`
		both   = `{"n":{"display_value":"Two","value":"2"},"who":{"display_value":"Agent","link":"L","value":"id"},"nobody":{"display_value":null,"value":""}}`
	)
	in := withTable("n:integer", "who:reference:sys_user", "nobody:reference:sys_user")
	for _, c := range []struct {
		mode      shape.Mode
		display   shape.Display
		links     bool
		row, want string
	}{
		{shape.Strings, shape.DisplayFalse, false, stored, `{"n":"2","who":"id","nobody":""}`},
		{shape.Strings, shape.DisplayFalse, true, stored, `{"n":"2","who":"id","who_link":"L","nobody":"","nobody_link":""}`},
		{shape.Strings, shape.DisplayTrue, true, both, `{"n":"Two","who":"Agent","who_link":"L","nobody":"","nobody_link":""}`},
		{shape.Strings, shape.DisplayAll, false, both,
			`{"n":"2","n_display_value":"Two","who":"id","who_display_value":"Agent","nobody":"","nobody_display_value":""}`},
		{shape.Typed, shape.DisplayFalse, true, stored, `{"n":2,"who":"id","who_link":"L","nobody":null,"nobody_link":null}`},
		{shape.Typed, shape.DisplayAll, false, both,
			`{"n":2,"n_display_value":"Two","who":"id","who_display_value":"Agent","nobody":null,"nobody_display_value":null}`},
		{shape.Strings, shape.DisplayFalse, false, ` { "n" : 2 , "who" : {"x":[1]}, "nobody":null } `, `{"n":"2","who":"{\"x\":[1]}","nobody":""}`},
	} {
		result := newRig(t, in, shape.Config{
			Table: "u_thing", Mode: c.mode, Display: c.display, ReferenceLinks: c.links, Fields: []string{"n", "who", "nobody"},
		}).shapeRow(c.row)
		assert.Equal(t, c.want, string(result.Bodies[0]))
		assert.ElementsMatch(t, slices.Collect(maps.Keys(members(t, result.Bodies[0]))), slices.Collect(maps.Keys(typesOf(result.Schema))))
	}
}

func TestSiblingNeverOverwritesARealColumn(t *testing.T) {
	for _, readable := range []bool{true, false} {
		in := withTable("doc:reference:sys_user", "doc_link", "doc_display_value")
		in.SetAccess("sys_dictionary", func(a *fake.Access) { a.Denied = !readable })
		in.Insert("u_thing", fake.Row{"doc": in.Insert("sys_user", fake.Row{"name": "Agent"}), "doc_link": "real 1", "doc_display_value": "real 2"})
		r := newRig(t, in, shape.Config{Table: "u_thing", Mode: shape.Strings, Display: shape.DisplayAll, ReferenceLinks: true})
		body := members(t, r.shapeTable().Bodies[0])
		assert.Equal(t, `"real 1"`, body["doc_link"])
		assert.Equal(t, `"real 2"`, body["doc_display_value"])
		assert.Equal(t, `"Agent"`, body["doc_display_value_"])
		assert.Contains(t, body["doc_link_"], "/api/now/table/sys_user/")
	}
}

func TestTypedValues(t *testing.T) {
	for _, c := range []struct {
		internalType, stored, want string
		result                     shape.Type
	}{
		{"boolean", "true", "true", shape.Boolean},
		{"boolean", "false", "false", shape.Boolean},
		{"integer", "-2147483648", "-2147483648", shape.Int32},
		{"integer", "007", "7", shape.Int32},
		{"integer", "", "null", shape.Int32},
		{"longint", "9007199254740993", "9007199254740993", shape.Int64},
		{"float", "0.0000001", "0.0000001", shape.Float64},
		{"float", "-.5", "-0.5", shape.Float64},
		{"decimal", "-12345678901234567890.10", `"-12345678901234567890.10"`, shape.String},
		{"currency", "0", `"0"`, shape.String},
		{"glide_date_time", "2026-01-31 23:59:59", `"2026-01-31T23:59:59Z"`, shape.Timestamp},
		{"due_date", "", "null", shape.Timestamp},
		{"glide_date", "2024-02-29", `"2024-02-29"`, shape.String},
		{"glide_time", "1970-01-01 08:05:00", `"08:05:00"`, shape.String},
		{"glide_duration", "1971-02-05 00:00:01", "34560001", shape.Int64},
		{"timer", "1970-01-01 00:00:00", "0", shape.Int64},
		{"glide_list", `a,b"c,é`, `["a","b\"c","é"]`, shape.StringList},
		{"glide_list", "", "null", shape.StringList},
		{"string", " 007 ", `" 007 "`, shape.String},
		{"some_new_type", "", "null", shape.String},
	} {
		r := newRig(t, withTable("v:"+c.internalType), shape.Config{Table: "u_thing", Mode: shape.Typed})
		result := r.shapeRow(fmt.Sprintf(`{"v":%q}`, c.stored))
		assert.Equal(t, `{"v":`+c.want+`}`, string(result.Bodies[0]), c.internalType)
		assert.Equal(t, c.result, typesOf(result.Schema)["v"], c.internalType)
		assert.Nil(t, result.Errs)
	}
}

func TestValueThatDoesNotFitFlagsOnlyItsRowAndIsKept(t *testing.T) {
	for internalType, values := range map[string][]string{
		"boolean": {"yes"}, "integer": {"2147483648", "1.5", "1,000"}, "longint": {"9223372036854775808"},
		"float": {"NaN", "Inf", "0x10", "1e999", "1_0"}, "decimal": {"USD;1", ".", "-", `1"`}, "glide_date": {"2026-02-30"},
		"glide_date_time": {"0000-00-00 00:00:00"}, "glide_time": {"noon"}, "glide_duration": {"3 days"},
	} {
		r := newRig(t, withTable("v:"+internalType, "n:integer"), shape.Config{Table: "u_thing", Mode: shape.Typed})
		for _, value := range values {
			result, err := r.Shape(t.Context(), [][]byte{[]byte(`{"v":""}`), fmt.Appendf(nil, `{"v":%q,"n":"1","sys_id":"abc"}`, value)})
			require.NoError(t, err)
			require.Len(t, result.Errs, 2, value)
			assert.NoError(t, result.Errs[0])
			for _, part := range []string{"table u_thing", "row abc", "field v", strconv.Quote(value), "under types"} {
				assert.ErrorContains(t, result.Errs[1], part)
			}
			assert.Equal(t, fmt.Sprintf(`{"v":%q,"n":1,"sys_id":"abc"}`, value), string(result.Bodies[1]))
		}
	}
}

func TestRowThatIsNotAnObjectIsAnError(t *testing.T) {
	r := newRig(t, withTable("a"), shape.Config{Table: "u_thing", Mode: shape.Strings})
	for _, row := range []string{``, `[]`, `{"a":`, `{"a":{"value":"1"`, `{"a":"1"`} {
		_, err := r.Shape(t.Context(), [][]byte{[]byte(row)})
		assert.ErrorContains(t, err, "not a JSON object", row)
	}
}

func FuzzTypedValueIsValidJSONOrKept(f *testing.F) {
	for _, seed := range []string{"", "1", "-0", "1e5", "true", "a,b", "2026-01-31 23:59:59", "\"\\\n", "1.50"} {
		f.Add(seed)
	}
	types := map[string]string{}
	for _, name := range shape.TypeNames() {
		types[name] = name
	}
	r := newRig(f, withTable(), shape.Config{Table: "u_thing", Mode: shape.Typed, Types: types})
	f.Fuzz(func(t *testing.T, value string) {
		for name := range types {
			row, err := json.Marshal(map[string]string{name: value})
			require.NoError(t, err)
			result, err := r.Shape(t.Context(), [][]byte{row})
			require.NoError(t, err)
			require.True(t, json.Valid(result.Bodies[0]), "%s", result.Bodies[0])
			if result.Errs != nil {
				require.Equal(t, row, result.Bodies[0])
			}
		}
	})
}

func BenchmarkShapeIncidents(b *testing.B) {
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 1000})
	for _, conf := range []shape.Config{
		{Mode: shape.Raw, Display: shape.DisplayFalse}, {Mode: shape.Raw, Display: shape.DisplayTrue},
		{Mode: shape.Strings, Display: shape.DisplayFalse}, {Mode: shape.Typed, Display: shape.DisplayFalse},
		{Mode: shape.Typed, Display: shape.DisplayAll, ReferenceLinks: true},
	} {
		b.Run(fmt.Sprintf("%s/display=%s", conf.Mode, conf.Display), func(b *testing.B) {
			conf.Table = "incident"
			r := newRig(b, in, conf)
			rows := r.rows()
			require.NoError(b, r.Prepare(b.Context()))
			b.ReportAllocs()
			for b.Loop() {
				if _, err := r.Shape(b.Context(), rows); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*len(rows))/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
