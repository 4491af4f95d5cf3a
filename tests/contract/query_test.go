//go:build contract

package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

var queryAssumptions = []assumption{
	{"equality", required, "a term on correlation_id selects exactly its records", func(t *trial) {
		t.selects(t.mine(), ids(t.rows)...)
	}},
	{"no-match", required, "no match is a 200 with an empty list and a count of 0", func(t *trial) {
		result := t.list(servicenow.ListRequest{Query: t.mine() + "^sys_id=" + newID(), Count: true})
		t.expect(len(result.rows) == 0 && result.count == 0, "%d records, and a count of %d", len(result.rows), result.count)
	}},
	{"utc-literals", required, "a date-time in a query is read as UTC, to the second", func(t *trial) {
		row := t.rows[0]
		at, err := servicenow.ParseStamp(row.get(stamp))
		t.fail(err)
		term := t.mine() + "^sys_id=" + row.id() + "^" + stamp
		t.selects(term+"="+at.String(), row.id())
		t.selects(term + "=" + (at + 1).String())
		t.selects(term+">="+at.String()+"^"+stamp+"<"+(at+1).String(), row.id())
		t.selects(term + ">" + at.String())
		t.selects(term + "<" + at.String())
	}},
	{"id-ranges", required, "ids compare and sort as text, against ids and against short hex bounds", func(t *trial) {
		t.lists(t.mine()+"^sys_id>=2^sys_id<c^ORDERBYsys_id", t.idsWhere(func(r record) bool { return r.id() >= "2" && r.id() < "c" })...)
		t.lists(t.mine()+"^sys_id>"+t.rows[1].id()+"^ORDERBYsys_id", ids(t.rows[2:])...)
		t.lists(t.mine()+"^sys_id>2^sys_id<="+t.rows[3].id()+"^ORDERBYsys_id", t.idsWhere(func(r record) bool { return r.id() > "2" && r.id() <= t.rows[3].id() })...)
	}},
	{"two-sort-keys", required, "two ORDERBY terms sort by stamp and then by id", func(t *trial) {
		t.lists(t.mine()+"^ORDERBY"+stamp+"^ORDERBYsys_id", ids(slices.SortedFunc(slices.Values(t.rows), byStampAndID))...)
	}},
	{"or-precedence", required, "^OR binds tighter than ^", func(t *trial) {
		t.selects(t.mine()+"^"+group+"=a^OR"+group+"=b^"+group+"!=a", t.idsWhere(func(r record) bool { return r.get(group) == "b" })...)
	}},
	{"tail", required, "ts>=T^ts>T^ORsys_id>S^ts<HI resumes exactly after (T, S)", func(t *trial) {
		t.tail(t.mine(), func(record) bool { return true })
	}},
	{"tail-up-to", required, "ts<=T^ts<T^ORsys_id<=S ends exactly at (T, S)", func(t *trial) {
		sorted := slices.SortedFunc(slices.Values(t.rows), byStampAndID)
		for i, until := range sorted {
			at := until.get(stamp)
			terms := []string{t.mine(), stamp + "ISNOTEMPTY", stamp + "<=" + at, stamp + "<" + at + "^ORsys_id<=" + until.id()}
			t.lists(servicenow.Filter{}.Query(terms, stamp, "sys_id"), ids(sorted[:i+1])...)
		}
	}},
	{"newest-first", "settling a lost answer", "ORDERBYDESC gives the newest records first", func(t *trial) {
		rows := t.list(servicenow.ListRequest{Query: t.mine() + "^ORDERBYDESCsys_created_on", Fields: []string{"sys_created_on"}}).rows
		newestFirst := slices.IsSortedFunc(rows, func(a, b record) int { return cmp.Compare(b.get("sys_created_on"), a.get("sys_created_on")) })
		t.expect(len(rows) == sampleSize && newestFirst, "they came in another order")
	}},
	{"tail-in-blocks", "filters with ^NQ", "^NQ unites blocks, and one trailing order covers them all", func(t *trial) {
		t.tail(t.mine()+"^"+group+"=a^NQ"+t.mine()+"^"+group+"=b", func(r record) bool { return r.get(group) != "c" })
	}},
	{"id-list", required, "sys_idIN selects exactly the listed records that exist", func(t *trial) {
		t.selects(t.mine()+"^sys_idIN"+t.rows[0].id()+","+newID()+","+t.rows[3].id(), t.rows[0].id(), t.rows[3].id())
	}},
	{"empty-dates", required, "ISEMPTY selects the empty date-times, and no range does", func(t *trial) {
		t.selects(t.mine()+"^work_startISEMPTY", t.idsWhere(func(r record) bool { return r.id() != t.filled().id() })...)
		t.selects(t.mine()+"^work_start<2021-01-01 00:00:00", t.filled().id())
		t.selects(t.mine()+"^work_start<2021-01-01 00:00:00^ORwork_startISEMPTY", ids(t.rows)...)
		t.selects(t.mine()+"^work_startISNOTEMPTY", t.filled().id())
	}},
	{"limit-and-offset", required, "the limit and the offset cut the sorted result", func(t *trial) {
		got := ids(t.list(servicenow.ListRequest{Query: t.mine() + "^ORDERBYsys_id", Limit: 2, Offset: 3}).rows)
		t.expect(slices.Equal(got, ids(t.rows[3:5])), "got %.6s, not %.6s", got, ids(t.rows[3:5]))
	}},
	{"count", required, "X-Total-Count counts every match, whatever the limit and the offset", func(t *trial) {
		for _, offset := range []int{0, 3, 2 * sampleSize} {
			count := t.list(servicenow.ListRequest{Query: t.mine(), Limit: 2, Offset: offset, Count: true}).count
			t.expect(count >= 0, "the header is missing")
			t.expect(count == sampleSize, "it is %d at offset %d, not %d", count, offset, sampleSize)
		}
	}},
	{"unknown-term", eitherWay, "a term on an unknown field is dropped", func(t *trial) {
		t.selects(t.mine()+"^u_snconnect_no_such_field=1", ids(t.rows)...)
	}},
	{"letter-case", eitherWay, "text matches in any letter case", func(t *trial) {
		t.selects("correlation_id="+strings.ToUpper(t.marker), ids(t.rows)...)
	}},
}

func byStampAndID(a, b record) int {
	return cmp.Or(cmp.Compare(a.get(stamp), b.get(stamp)), cmp.Compare(a.id(), b.id()))
}

// tail resumes after each record in turn, and before the first of each second, with two upper bounds.
func (t *trial) tail(text string, matches func(record) bool) {
	filter, err := servicenow.ParseFilter(text)
	t.fail(err)
	sorted := slices.SortedFunc(slices.Values(t.rows), byStampAndID)
	last, err := servicenow.ParseStamp(sorted[sampleSize-1].get(stamp))
	t.fail(err)
	for _, from := range sorted {
		for _, c := range []struct{ id, before string }{{from.id(), (last + 1).String()}, {"0", last.String()}} {
			at := from.get(stamp)
			want := slices.DeleteFunc(slices.Clone(sorted), func(r record) bool {
				return !matches(r) || r.get(stamp) < at || (r.get(stamp) == at && r.id() <= c.id) || r.get(stamp) >= c.before
			})
			terms := []string{stamp + ">=" + at, stamp + ">" + at + "^ORsys_id>" + c.id, stamp + "<" + c.before}
			t.lists(filter.Query(terms, stamp, "sys_id"), ids(want)...)
		}
	}
}

var valueAssumptions = []assumption{
	{"fields", required, "sysparm_fields gives the named fields, and ignores unknown ones", func(t *trial) {
		row := t.one(t.rows[0].id(), servicenow.ListRequest{Fields: []string{"sys_id", stamp, "sys_mod_count", "u_snconnect_no_such_field"}})
		t.expect(len(row) == 3 && row.get(stamp) != "" && row.get("sys_mod_count") != "", "%d fields came back, for sys_id, %s and sys_mod_count", len(row), stamp)
	}},
	{"stored-values", "schema_mode typed", "values are strings in their stored form, and empty ones are \"\"", func(t *trial) {
		row := t.one(t.filled().id(), servicenow.ListRequest{})
		for field, want := range (values{"work_start": `"` + sampleTime + `"`, "order": `"1234"`, "active": `"true"`, "work_end": `""`}) {
			t.expect(string(row[field]) == want, "%s is %s, not %s", field, row[field], want)
		}
	}},
	{"references", required, "a reference is {link, value}, or its id once links are excluded", func(t *trial) {
		linked := t.one(t.filled().id(), servicenow.ListRequest{ReferenceLinks: true}).parts("parent")
		t.expect(linked.get("link") != "" && linked.get("value") != "", "it lacks link or value")
		bare := t.one(t.filled().id(), servicenow.ListRequest{})["parent"]
		t.expect(string(bare) == string(linked["value"]), "without links it is %s", bare)
	}},
	{"dot-walks", "dot-walked fields", "a dot-walked field comes back under its dotted name", func(t *trial) {
		row := t.one(t.filled().id(), servicenow.ListRequest{Fields: []string{"sys_id", "parent.correlation_id"}})
		t.expect(row.get("parent.correlation_id") == t.marker, "it is missing or wrong")
	}},
	{"display-values", "display_value", "with labels, every field still carries its stored value", func(t *trial) {
		row := t.one(t.filled().id(), servicenow.ListRequest{DisplayValues: true})
		for _, field := range []string{"sys_id", "work_start", "parent", "order"} {
			parts := row.parts(field)
			t.expect(parts["display_value"] != nil && parts.get("value") == t.filled().get(field), "%s is %s", field, row[field])
		}
	}},
}
