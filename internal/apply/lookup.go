package apply

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const lookupLimit = 10

// match is the result of looking for a record.
type match struct {
	id, number string
	// hidden means that the record exists and ACLs hide it; unreadable that the user may not read the table at all.
	hidden, unreadable bool
}

func (m match) exists() bool { return m.id != "" || m.hidden }

// find reads a record by id. With orHidden it tells a hidden record from a missing one, by the count before ACLs.
func (j *job) find(ctx context.Context, id string, orHidden bool) (match, error) {
	t := j.table
	path, err := servicenow.RecordPath(t.name, id)
	if err != nil {
		return match{}, &verdict{ClassInvalid, err}
	}
	resp, err := j.w.client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: path, Query: url.Values{"sysparm_fields": {"sys_id,number"}}})
	switch kind := servicenow.KindOf(err); {
	case err == nil:
		record, err := parseRecord(resp, http.StatusOK)
		if err == nil && !strings.EqualFold(record.text("sys_id"), id) {
			err = servicenow.Malformed("it does not hold the record that was asked for")
		}
		if err != nil {
			return match{}, err
		}
		t.readable.Store(true)
		if id == j.newID && j.id == "" {
			t.keepsIDs.Store(true)
		}
		return match{id: id, number: record.text("number")}, nil
	case t.unreadable(err):
		return match{unreadable: true}, nil
	case kind != servicenow.KindNotFound && kind != servicenow.KindRefused:
		return match{}, err
	case !orHidden:
		return match{}, nil
	}
	keys := []string{"sys_id"}
	page, err := j.w.client.ListOnce(ctx, servicenow.ListRequest{Table: t.name, Query: "sys_id=" + id, Fields: keys, Keys: keys, Limit: 2, Count: true})
	switch {
	case t.unreadable(err), servicenow.KindOf(err) == servicenow.KindQueryDenied:
		return match{unreadable: true}, nil
	case err != nil:
		return match{}, err
	case len(page.Rows) == 0 && page.Count == 1:
		return match{id: id, hidden: true}, nil
	case len(page.Rows) == 1 && strings.EqualFold(page.Rows[0].Keys[0], id):
		return match{id: id}, nil
	default:
		return match{}, nil
	}
}

// lookUp finds the record by its business key. Reads can lag, so a miss soon after a create of that key, whether sure
// or doubted at the given time, is checked again.
func (j *job) lookUp(ctx context.Context, doubtedAt time.Time) (match, error) {
	createdAt, _ := j.w.created.get(j.correlationKey())
	if doubtedAt.After(createdAt) {
		createdAt = doubtedAt
	}
	for {
		asked := time.Now()
		found, err := j.lookUpOnce(ctx)
		if found.exists() {
			j.w.created.forget(j.correlationKey())
		}
		if err != nil || found.exists() || asked.Sub(createdAt) >= j.w.conf.SettleTime {
			return found, err
		}
		if err := j.settle(ctx, createdAt); err != nil {
			return match{}, err
		}
	}
}

func (j *job) lookUpOnce(ctx context.Context) (match, error) {
	conf := j.w.conf
	dict, err := j.table.dictionary(ctx, dictionaryLife)
	if err != nil {
		return match{}, err
	}
	if err := j.table.checkLookupFields(conf, definedIn(dict)); err != nil {
		return match{}, err
	}
	name := conf.CorrelationField
	value, err := storedForm(name, dict.Columns[name].Type, unwrap(j.body.values[name], false))
	if err != nil {
		return match{}, &verdict{ClassInvalid, err}
	}
	page, err := j.listByCorrelation(ctx, value)
	// If another value is served and this one is refused again, as by a firewall, the fault is the message's.
	if servicenow.KindOf(err) == servicenow.KindRefused && j.checkTermApplies(ctx) == nil {
		if page, err = j.listByCorrelation(ctx, value); servicenow.KindOf(err) == servicenow.KindRefused {
			return match{}, reject(ClassRefused, "the look-up of this value is refused, though others are not; use a hash of it: %w", err)
		}
	}
	if err != nil {
		return match{}, err
	}
	hits := max(page.Count, len(page.Rows))
	other := slices.IndexFunc(page.Rows, func(row servicenow.Row) bool {
		return !strings.EqualFold(strings.TrimSpace(row.Keys[1]), strings.TrimSpace(value))
	})
	if other >= 0 || hits > len(page.Rows) {
		if err := j.checkTermApplies(ctx); err != nil {
			return match{}, err
		}
	}
	switch {
	case other >= 0 && !page.Rows[other].Has(1):
		return match{}, fmt.Errorf("the user may not read %s, so a match cannot be checked; grant it read access", name)
	case other >= 0:
		return match{}, reject(ClassInvalid, "the instance takes the value for %.80q, another record's; spell it as that does, or use another", page.Rows[other].Keys[1])
	case hits > 1:
		return match{}, reject(ClassSeveralMatches, "%d records match; make the value unique, or narrow the look-up with correlation_query", hits)
	case hits == 0:
		return match{}, j.checkKeyFits(ctx, value, dict.Lengths[name])
	case len(page.Rows) == 0:
		return match{hidden: true}, nil
	case page.Rows[0].Keys[0] == "":
		return match{}, servicenow.Malformed("the matching record has no sys_id")
	default:
		return match{id: page.Rows[0].Keys[0], number: page.Rows[0].Keys[2]}, nil
	}
}

func (j *job) listByCorrelation(ctx context.Context, value string) (servicenow.Page, error) {
	conf := j.w.conf
	keys := []string{"sys_id", conf.CorrelationField, "number"}
	page, err := j.w.client.ListOnce(ctx, servicenow.ListRequest{
		Table: j.table.name, Query: conf.CorrelationQuery.Query([]string{conf.CorrelationField + "=" + value}),
		Fields: keys, Keys: keys, Limit: lookupLimit, Count: true,
	})
	if failure := asFailure(err); failure != nil && failure.Status == http.StatusRequestURITooLong {
		return page, reject(ClassInvalid, "the value makes the look-up's URL too long; use a hash of it")
	}
	return page, err
}

// checkTermApplies asks for a value that no record has. Any hit shows that the instance drops the term, which is no
// fault of the message.
func (j *job) checkTermApplies(ctx context.Context) error {
	const least = 1_000_000_000 // ten digits suit a number column as well as text
	page, err := j.listByCorrelation(ctx, strconv.Itoa(least+rand.IntN(least)))
	if err == nil && max(page.Count, len(page.Rows)) > 0 {
		return fmt.Errorf("the instance ignores look-ups by %s; check the name in correlation_field, and grant the user read and query_match on it",
			j.w.conf.CorrelationField)
	}
	return err
}
