//go:build contract

package contract

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

var clientAssumptions = []assumption{
	{"clock", required, "the Date header follows the clock that stamps records, in UTC", func(t *trial) {
		const tolerance = 5 * time.Second
		t.query(t.mine())
		before := t.client.Now()
		row := t.create(nil)
		stamped, err := servicenow.ParseStamp(row.get(stamp))
		t.fail(err)
		t.expect(stamped.Time().After(before.Add(-tolerance)) && stamped.Time().Before(t.client.Now().Add(tolerance)),
			"a record made at %s by the header is stamped %s", servicenow.StampOf(before), stamped)
		resp, err := t.get(t.rows[0].id())
		t.fail(err)
		t.expect(err != nil || resp.Header.Get("Date") != "", "there is no Date header")
	}},
	{"unknown-table", required, "a table that does not exist is refused as invalid", func(t *trial) {
		_, err := t.client.List(t.ctx, servicenow.ListRequest{Table: "u_snconnect_no_such_table", Limit: 1})
		t.expectKind(err, servicenow.KindUnknownTable)
	}},
	{"missing-record", required, `a missing record answers 404 "No Record found"`, func(t *trial) {
		_, err := t.get(newID())
		t.expectKind(err, servicenow.KindNotFound)
	}},
	{"long-url", required, "a URL of 7 KB is served, even when several pages match", func(t *trial) {
		wanted := ids(t.rows)
		for len(wanted) < 205 {
			wanted = append(wanted, newID())
		}
		result := t.list(servicenow.ListRequest{Query: t.mine() + "^sys_idIN" + strings.Join(wanted, ","), Fields: []string{"sys_id"}, Limit: 1, Count: true})
		t.expect(len(result.rows) > 0, "no record came back")
	}},
	{"gzip", eitherWay, "pages are compressed on request", func(t *trial) {
		resp, err := t.send(servicenow.Request{Method: http.MethodGet, Path: servicenow.TablePath(t.table),
			Query: url.Values{"sysparm_query": {t.mine()}, "sysparm_limit": {"6"}}})
		t.fail(err)
		t.expect(err != nil || resp.Header.Get("Content-Encoding") == "gzip", "they are not")
	}},
}
