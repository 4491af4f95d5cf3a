package tableapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	dictionaryLife = 10 * time.Minute
	// dictionaryRecheck is the least time between readings when one was denied, or a message has a field that it lacks.
	dictionaryRecheck = time.Minute
	// visibleSample is how many rows must be hidden for a table to count as hidden.
	visibleSample = 100
)

// destination is a table that may be written. It makes the reads there, and keeps what the answers have shown.
// All its writes share it.
type destination struct {
	name            string
	client          *servicenow.Client
	catalog         *catalog.Catalog
	outageThreshold int
	noDomain        bool
	warnings        *apply.Warnings

	// readable is set once a read has worked, after which a denied one is an outage.
	readable atomic.Bool
	// firstRowSeen is set once the user could see whichever row comes first, as one who sees only a few would not.
	firstRowSeen atomic.Bool
	// blanks counts successes without a record, while reads are denied, since the last write that was denied too.
	blanks atomic.Int64
	// keepsIDs and ignoresIDs are both unset until a create has shown what becomes of a sys_id that we choose.
	keepsIDs, ignoresIDs atomic.Bool
	// choices holds the names of fields that "" has failed to clear.
	choices sync.Map
}

// match is the result of looking for a record.
type match struct {
	id, number string
	// hidden means that the record exists and ACLs hide it; unreadable that the user may not read the table at all.
	hidden, unreadable bool
}

func (m match) exists() bool { return m.id != "" || m.hidden }

// other returns a table that is only read, such as a reference's target. It remembers nothing from call to call.
func (t *destination) other(name string) *destination {
	return &destination{
		name: name, client: t.client, catalog: t.catalog, outageThreshold: t.outageThreshold, noDomain: t.noDomain, warnings: t.warnings,
	}
}

// query returns the parameters of every request for one record.
func (t *destination) query() url.Values {
	if t.noDomain {
		return url.Values{"sysparm_query_no_domain": {"true"}}
	}
	return url.Values{}
}

// list makes one request for the given fields, which are then each row's Keys.
func (t *destination) list(ctx context.Context, req servicenow.ListRequest, fields ...string) (servicenow.Page, error) {
	req.Table, req.Fields, req.Keys, req.NoDomain = t.name, fields, fields, t.noDomain
	return t.client.ListOnce(ctx, req)
}

func (t *destination) start(ctx context.Context) error {
	err := t.probe(ctx)
	switch kind := servicenow.KindOf(err); {
	case err == nil:
		return nil
	case kind == servicenow.KindUnknownTable,
		(kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !t.client.LoggedIn():
		return fmt.Errorf("%w: table %s: %w", apply.ErrPermanent, t.name, err)
	default:
		return fmt.Errorf("table %s: %w", t.name, err)
	}
}

// probe reports whether the instance is serving the table. A user who never could read it is served by a denial.
func (t *destination) probe(ctx context.Context) error {
	page, err := t.list(ctx, servicenow.ListRequest{Limit: 1}, "sys_id")
	if err == nil {
		t.readable.Store(true)
	}
	if len(page.Rows) > 0 {
		t.firstRowSeen.Store(true)
	}
	if t.unreadable(err) {
		return nil
	}
	return err
}

// unreadable reports whether err denies a read that the user is not known to have been allowed.
func (t *destination) unreadable(err error) bool {
	kind := servicenow.KindOf(err)
	denied := kind == servicenow.KindTableDenied || kind == servicenow.KindQueryDenied || kind == servicenow.KindRefused
	return denied && !t.readable.Load()
}

// dictionary returns a definition no older than maxAge, or one without Columns if the user may not read it.
func (t *destination) dictionary(ctx context.Context, maxAge time.Duration) (catalog.Definition, error) {
	withheld := func(err error) bool {
		return errors.Is(err, servicenow.ErrMissingCount) || (apply.NotOffered(err) && t.probe(ctx) == nil)
	}
	dict, err := t.catalog.DescribeOrGiveUp(ctx, t.name, maxAge, withheld)
	switch {
	case err != nil && !errors.Is(err, catalog.ErrNoDictionary):
		return dict, apply.Outage(fmt.Errorf("reading the dictionary: %w", err))
	case dict.Columns == nil && maxAge > dictionaryRecheck:
		return t.dictionary(ctx, dictionaryRecheck)
	case dict.Columns == nil:
		t.warnings.Once("dictionary", "Fields of %s are sent unchecked and their types are guessed; grant the user read access to "+
			"sys_db_object and sys_dictionary to change that: %v", t.name, err)
	case dict.Partial:
		t.warnings.Once("partial", "ACLs hide part of the dictionary of %s, so fields that it does not list are sent unchecked", t.name)
	}
	if dict.IsStaging() {
		t.warnOfStaging()
	}
	return dict, nil
}

// StagingWarning follows the name of a staging table.
const StagingWarning = "is an import set's staging table, where a row counts as created even if its transform fails; " +
	"write to it with the servicenow_import_set output instead"

func (t *destination) warnOfStaging() { t.warnings.Once("staging", "%s %s", t.name, StagingWarning) }

// get reads some fields of a record, among which must be sys_id.
func (t *destination) get(ctx context.Context, id string, fields []string, displayValues bool) (flat.Object, error) {
	path, err := servicenow.RecordPath(t.name, id)
	if err != nil {
		return flat.Object{}, invalid(err)
	}
	query := t.query()
	query.Set("sysparm_fields", strings.Join(fields, ","))
	if displayValues {
		query.Set("sysparm_display_value", "all")
	}
	resp, err := t.client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: path, Query: query})
	if err != nil {
		return flat.Object{}, err
	}
	record, err := parseRecord(resp, http.StatusOK)
	if err != nil || !strings.EqualFold(record.Text("sys_id"), id) {
		return flat.Object{}, cmp.Or[error](err, servicenow.Malformed("it does not hold the record that was asked for"))
	}
	t.readable.Store(true)
	return record, nil
}

// find reads a record by id. With orHidden it tells a hidden record from a missing one, by the count before ACLs.
func (t *destination) find(ctx context.Context, id string, orHidden bool) (match, error) {
	record, err := t.get(ctx, id, []string{"sys_id", "number"}, false)
	switch kind := servicenow.KindOf(err); {
	case err == nil:
		return match{id: id, number: record.Text("number")}, nil
	case t.unreadable(err):
		return match{unreadable: true}, nil
	case kind != servicenow.KindNotFound && kind != servicenow.KindRefused:
		return match{}, err
	case !orHidden:
		return match{}, nil
	}
	page, err := t.list(ctx, servicenow.ListRequest{Query: "sys_id=" + id, Limit: 2, Count: true}, "sys_id")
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

// hasLookalike reports whether a record that was created since the given time has the longest value among fields.
func (t *destination) hasLookalike(ctx context.Context, fields []field, since time.Time) (bool, error) {
	const newest = 200
	longest := field{name: "sys_id"}
	for _, f := range fields {
		if !f.unechoed && len(f.value) > len(longest.value) && servicenow.CheckFieldName(f.name) == nil {
			longest = f
		}
	}
	page, err := t.list(ctx, servicenow.ListRequest{Query: "ORDERBYDESCsys_created_on", Limit: newest}, "sys_created_on", longest.name)
	if err != nil && servicenow.KindOf(err) != servicenow.KindQueryDenied {
		return false, err
	}
	earliest := t.client.StampAt(since).String()
	return slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool {
		value := row.Keys[1]
		cutShort := value != "" && strings.HasPrefix(longest.value, value)
		return row.Keys[0] >= earliest && (longest.value == "" || flat.Same(longest.value, value) || cutShort)
	}), nil
}

// checkRowsVisible tells a missing record from a lost role, under which every record answers 404.
func (t *destination) checkRowsVisible(ctx context.Context) error {
	if t.outageThreshold == 0 || !t.firstRowSeen.Load() {
		return nil
	}
	for _, req := range []servicenow.ListRequest{{Limit: 1}, {Limit: visibleSample, Count: true}} {
		page, err := t.list(ctx, req, "sys_id")
		if err != nil || len(page.Rows) > 0 || (req.Count && page.Count < t.outageThreshold) {
			return err
		}
	}
	return errors.New("the table's records have all become hidden, so the user seems to have lost a role: restore it, " +
		"or if that is meant, restart the pipeline or run `snconnect resume --reject-held`")
}

// explainBlank accepts a success without its record only if that is because the user may not read the record. A denied
// table does not show that by itself, since a revoked role denies it too.
func (t *destination) explainBlank(ctx context.Context, id string) error {
	const blanksToBelieve = 3
	if id != "" {
		found, err := t.find(ctx, id, true)
		if err != nil || found.hidden || (found.unreadable && t.blanks.Add(1) >= blanksToBelieve) {
			return err
		}
	}
	return servicenow.Malformed("it holds no record")
}

func (t *destination) noteWriteDenied() { t.blanks.Store(0) }

// learnID takes in the id that a new record was given, and reports whether it is the one that we chose.
func (t *destination) learnID(chosen, given string) (kept bool) {
	kept = strings.EqualFold(chosen, given)
	if kept {
		t.keepsIDs.Store(true)
	} else if len(chosen) <= idLength { // A longer one says nothing of the instance.
		t.ignoresIDs.Store(true)
		t.warnings.Once("ids", "The instance ignores the sys_id of new %s records, so a replay after a crash can create a record twice, "+
			"and a create whose answer is lost is reported as unknown; let the user write sys_id, or set "+
			"on_ambiguous_create: correlation_lookup", t.name)
	}
	return kept
}

func (t *destination) noteChoice(name string) { t.choices.Store(name, true) }

// spellEmptyChoices returns a copy of fields that empties the choice fields among them, which ignore "".
func (t *destination) spellEmptyChoices(fields []field) []field {
	fields = slices.Clone(fields)
	for i, f := range fields {
		if _, isChoice := t.choices.Load(f.name); isChoice && f.value == "" {
			fields[i].value = flat.ClearChoice
		}
	}
	return fields
}
