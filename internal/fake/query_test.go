package fake_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func queryFixture(t *testing.T, settings fake.Settings) *client {
	c := newClient(t, fake.Options{Settings: settings})
	owner := c.Insert("sys_user", fake.Row{"name": "Operator"})
	c.Insert("thing", fake.Row{"sys_id": "1", "a": "x", "b": "y", "n": "9", "owner": owner}, fake.At(noon))
	c.Insert("thing", fake.Row{"sys_id": "2", "a": "X", "c": "z", "n": "10"}, fake.At(noon.Add(time.Second)))
	c.Insert("thing", fake.Row{"sys_id": "3", "c": "z", "b": "Été", "n": "9007199254740993"}, fake.At(noon.Add(time.Hour)))
	c.Insert("thing", fake.Row{"sys_id": "4", "a": "up^down"}, fake.Unstamped())
	return c
}

func TestQueriesSelectTheirRows(t *testing.T) {
	c := queryFixture(t, fake.Settings{})
	for query, want := range map[string]string{
		"a=x":                           "1 2",
		"a=x^b=y^ORc=z":                 "1 2",
		"b=y^ORc=z^a=x":                 "1 2",
		"a=x^b=y^NQc=z^n>10^EQ^sys_id=": "1 3",
		"a!=x":                          "3 4",
		"b=éTÉ":                         "3",
		"n<10":                          "1",
		"n<=10":                         "1 2",
		"n>9007199254740992":            "3",
		"nBETWEEN9@10":                  "1 2",
		"sys_idIN4,1,9":                 "1 4",
		"sys_idNOT IN4,1":               "2 3",
		"aSTARTSWITHUP":                 "4",
		"aENDSWITHown":                  "4",
		"aLIKEdo":                       "4",
		"aNOT LIKEdo":                   "1 2 3",
		"aISEMPTY":                      "3",
		"cISNOTEMPTY":                   "2 3",
		"owner.name=operator":           "1",
		"sys_updated_on<2030-01-01":     "1 2 3",
		"sys_updated_on>":               "4",
		"sys_updated_on>=2024-05-01 12:00:00^sys_updated_on>2024-05-01 12:00:00^ORsys_id>1": "2 3",

		// Invalid terms are dropped.
		"typo=1^a=x":                          "1 2",
		"typo=1^ORc=z":                        "2 3",
		"A=x":                                 "1 2 3 4",
		"astartswithx":                        "1 2 3 4",
		"n>1e3":                               "1 2 3 4",
		"sys_updated_on>2024-05-01T12:00:00Z": "1 2 3 4",
		"a=x^NQtypo=1":                        "1 2 3 4",
	} {
		assert.Equal(t, want, c.ids(query), query)
	}
}

func TestSwitchesChangeHowQueriesAreRead(t *testing.T) {
	sydney := time.FixedZone("Australia/Sydney", 10*3600)
	const generated = "sys_updated_on=javascript:gs.dateGenerate('2024-05-01','22:00:00')"
	for _, test := range []struct {
		settings             fake.Settings
		query, off, switched string
	}{
		{fake.Settings{InvalidQueryNoRows: true}, "typo=1^a=x", "1 2", ""},
		{fake.Settings{DroppedTermIsTrue: true}, "typo=1^ORc=z", "2 3", "1 2 3 4"},
		{fake.Settings{CaretEscape: true}, "a=up^^down", "", "4"},
		{fake.Settings{UserZone: sydney}, generated, "", "1"},
		{fake.Settings{UserZone: sydney, LiteralsInUserZone: true}, generated, "", "1"},
		{fake.Settings{UserZone: sydney}, "sys_updated_on=2024-05-01 12:00:00", "1", "1"},
		{fake.Settings{UserZone: sydney, LiteralsInUserZone: true}, "sys_updated_on=2024-05-01 22:00:00", "", "1"},
		{fake.Settings{IgnoreOrderAfterEQ: true, StableTies: true}, "a=x^EQ^ORDERBYDESCn", "2 1", "1 2"},
	} {
		assert.Equal(t, test.off, queryFixture(t, fake.Settings{}).ids(test.query), test.query)
		assert.Equal(t, test.switched, queryFixture(t, test.settings).ids(test.query), test.query)
	}
}

func TestEmptyStampsSortFirst(t *testing.T) {
	c := queryFixture(t, fake.Settings{})
	assert.Equal(t, "4 1 2 3", c.ids("ORDERBYsys_updated_on,sys_id"))
	assert.Equal(t, "3 2 1 4", c.ids("ORDERBYDESCsys_updated_on"))
}

func TestDeniedRangeQueries(t *testing.T) {
	c := queryFixture(t, fake.Settings{})
	deny := func(how fake.Denial) {
		c.SetAccess("thing", func(a *fake.Access) { a.NoRangeFields, a.QueryDenial = []string{"n"}, how })
	}
	deny("")
	assert.Contains(t, c.list("thing", "n>9").body, "Insufficient rights to query records")
	assert.Equal(t, 403, c.list("thing", "ORDERBYn").status)
	assert.Equal(t, "1", c.ids("n=9"))
	for how, want := range map[fake.Denial]string{
		fake.TermDropped: "1 2 3 4", fake.NoRows: "", fake.OrderIgnored: "2 3", fake.TermHonoured: "3 2",
	} {
		deny(how)
		assert.Equal(t, want, c.ids("n>9^ORDERBYDESCn"), how)
	}
}

func TestCollationsOrderIDsDifferently(t *testing.T) {
	for collation, want := range map[fake.Collation]string{
		fake.FoldUpper: "1 a B _", fake.FoldLower: "1 _ a B", fake.PunctuationFirst: "_ 1 a B", fake.Binary: "1 B _ a",
	} {
		c := newClient(t, fake.Options{Collation: collation})
		c.things("a", "B", "_", "1")
		assert.Equal(t, want, c.ids(""))
	}
}

func TestTiesAreUnstableButRepeatable(t *testing.T) {
	orders := func() (seen []string) {
		c := newClient(t, fake.Options{Seed: 7})
		c.Seed("thing", fake.Seeding{Rows: 100, From: noon})
		for range 2 {
			seen = append(seen, c.list("thing", "ORDERBYsys_updated_on", "limit=5").column("sys_id"))
		}
		return seen
	}
	first := orders()
	assert.NotEqual(t, first[0], first[1])
	assert.Equal(t, first, orders())
}

// The indexes must never change an answer, so random queries are checked against a plain scan and sort.
func TestIndexedAnswersEqualAFullScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := newClient(t, fake.Options{})
	ids := c.Seed("incident", fake.Seeding{Rows: 200, From: noon, Span: 8 * time.Second})
	c.Seed("change_request", fake.Seeding{Rows: 30, From: noon, Span: 8 * time.Second})
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	stamp := func() string { return fake.Stamp(noon.Add(time.Duration(random.IntN(9)) * time.Second)) }
	term := func() string {
		op := pick("=", "!=", "<", "<=", ">", ">=")
		return pick("sys_updated_on"+op+stamp(), "sys_updated_on"+op+stamp(), "sys_id"+op+strings.ToUpper(pick(ids...)),
			"sys_id"+op+pick(ids...)[:1], "sys_updated_onISEMPTY", "sys_idIN"+pick(ids...)+","+pick(ids...), "priority=1",
			"sys_idSTARTSWITH"+pick(ids...)[:1], "sys_updated_onBETWEEN"+stamp()+"@"+stamp(), "correlation_id=k")
	}
	for range 3000 {
		c.Update("incident", pick(ids...), fake.Row{"sys_updated_on": pick(stamp(), stamp(), ""), "correlation_id": pick("K", "")})
		if id := pick(ids...); !c.Restore("incident", id, fake.Unstamped()) && random.IntN(5) == 0 {
			c.Delete("incident", id, fake.Unaudited())
		}
		query := term()
		for range random.IntN(4) {
			query += pick("^", "^", "^OR", "^NQ") + term()
		}
		table, byStamp, direction := pick("incident", "task"), random.IntN(2) == 0, pick("", "DESC")
		want := c.Visible(table, query)
		if byStamp {
			query += "^ORDERBY" + direction + "sys_updated_on"
			slices.SortStableFunc(want, func(a, b *fake.Record) int { return strings.Compare(a.Get("sys_updated_on"), b.Get("sys_updated_on")) })
		}
		if direction != "" {
			slices.Reverse(want)
		}
		var wantIDs []string
		offset := random.IntN(3)
		for _, r := range want[min(offset, len(want)):min(offset+7, len(want))] {
			wantIDs = append(wantIDs, r.ID())
		}
		got := c.list(table, query+"^ORDERBY"+direction+"sys_id", "fields=sys_id", "limit=7", fmt.Sprint("offset=", offset))
		require.Equal(t, strings.Join(wantIDs, " "), got.column("sys_id"), query)
		require.Equal(t, strconv.Itoa(len(want)), got.header.Get("X-Total-Count"), query)
	}
}
