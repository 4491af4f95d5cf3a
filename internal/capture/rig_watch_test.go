package capture_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
)

// twoPolls is how soon a change should arrive at the default interval.
const twoPolls = 2 * capture.DefaultPollInterval

// slowPage is about how long an instance with slowPages takes over 100 whole rows of u_item.
const slowPage = 4 * time.Second

func slowPages() fake.Options {
	return fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerRequest: 50 * time.Millisecond, PerValue: 4 * time.Millisecond}}}
}

func quickAnswers() fake.Options {
	return fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerRequest: 20 * time.Millisecond}}}
}

// addTable defines a table like u_item, seeds it, and reads it with the same settings.
func (r *rig) addTable(name string, rows int) []string {
	r.defineTable(name)
	table := *r.table()
	table.Name = name
	r.conf.Tables = append(r.conf.Tables, table)
	return r.in.Seed(name, fake.Seeding{Rows: rows})
}

// failWhen answers 500 to the requests that match.
func (r *rig) failWhen(match func(fake.Request) bool) {
	r.in.SetFaults(fake.When(match, func(fake.Request) fake.Fault { return fake.Fault{Kind: fake.ServerError} }))
}

// asksForOldRows is true of a backfill's queries, the only ones that take in rows with no stamp.
func asksForOldRows(query string) bool { return strings.Contains(query, "sys_updated_onISEMPTY") }

// served returns the requests in the journal that match.
func (r *rig) served(match func(fake.Request) bool) []fake.Request {
	return slices.DeleteFunc(r.in.Requests(), func(req fake.Request) bool { return !match(req) })
}

func (r *rig) rowsServedFrom(table string) (rows int) {
	for _, req := range r.served(func(req fake.Request) bool { return req.Table == table }) {
		rows += req.Rows
	}
	return rows
}

func only(events []delivered, match func(delivered) bool) []delivered {
	return slices.DeleteFunc(slices.Clone(events), func(event delivered) bool { return !match(event) })
}

// changesAmong leaves out the rows that a snapshot copied.
func changesAmong(events []delivered) []delivered {
	return only(events, func(event delivered) bool { return event.Operation != emit.OpRead })
}

// orderedIDs gives seeded rows ids that sort as they were made.
func orderedIDs(i int) fake.Row { return fake.Row{"sys_id": fmt.Sprintf("%032x", i)} }

// roundTripper is a transport written as a function.
type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
