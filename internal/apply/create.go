package apply

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

func (j *job) create(ctx context.Context) (Outcome, error) {
	t := j.table
	j.verb = verbCreate
	if len(j.fields) == 0 {
		return "", reject(ClassInvalid, "the message has no field to write, and would create a blank record")
	}
	var existing match
	var err error
	switch {
	case j.createDoubt != nil:
		if existing, err = j.settleCreate(ctx, j.createDoubt); err == nil && !existing.exists() {
			err = j.outlast(ctx, j.createDoubt)
		}
	case j.op == Create && j.byCorrelation:
		// Even the first try may be a replay after a crash.
		existing, err = j.lookUp(ctx, time.Time{})
	}
	switch {
	case err != nil:
		return "", err
	case existing.exists():
		return j.alreadyThere(existing)
	case j.op != Create && !j.byCorrelation && t.ignoresIDs.Load():
		return "", reject(ClassInvalid, "there is no such record, and the instance ignores the sys_id of a new one, so each message "+
			"would create another; let the user write sys_id, or upsert by correlation_field")
	}

	req := servicenow.Request{
		Method: http.MethodPost, Path: servicenow.TablePath(t.name), Query: writeQuery(j.w.conf, j.fields), Body: encode(j.newID, j.fields),
	}
	var record body
	var id string
	began := time.Now()
	err = j.send(ctx, verbCreate, req, &j.createDoubt, func(resp *servicenow.Response) (err error) {
		if record, err = parseRecord(resp, http.StatusCreated); err != nil {
			return err
		}
		if id = cmp.Or(record.text("sys_id"), idFromLocation(resp, t.name)); id != "" {
			return nil
		}
		if id = j.newID; id == "" {
			return servicenow.Malformed("it holds no record")
		}
		return j.explainBlank(ctx, id)
	})
	if servicenow.KindOf(err) == servicenow.KindRefused && j.newID != "" {
		return j.explainRefusal(ctx, asFailure(err))
	}
	if err != nil {
		return "", refusal(err)
	}
	j.result.SysID = id
	j.learnIDs(id)
	j.rememberNotes(began)
	j.rememberCreated()
	j.rememberAlteredKey(record)
	return j.stored(Created, j.fields, record)
}

func idFromLocation(resp *servicenow.Response, table string) string {
	if dir, id := path.Split(resp.Header.Get("Location")); strings.HasSuffix(dir, "/table/"+table+"/") {
		return id
	}
	return ""
}

func (j *job) learnIDs(got string) {
	t := j.table
	switch {
	case j.newID == "":
	case strings.EqualFold(got, j.newID):
		t.keepsIDs.Store(true)
	default:
		j.result.Dropped = append(j.result.Dropped, "sys_id")
		if len(j.newID) <= idLength { // A longer one says nothing of the instance.
			t.ignoresIDs.Store(true)
			t.warnOnce("ids", "The instance ignores the sys_id of new %s records, so a replay after a crash can create a record twice, "+
				"and a create whose answer is lost is reported as unknown; let the user write sys_id, or set "+
				"on_ambiguous_create: correlation_lookup", t.name)
		}
	}
}

func (j *job) rememberCreated() {
	if j.byCorrelation {
		j.w.created.put(j.correlationKey(), time.Now())
	}
}

// alreadyThere ends a create whose record exists.
func (j *job) alreadyThere(found match) (Outcome, error) {
	j.result.SysID, j.result.Number = found.id, found.number
	// A record under the message's own id is not the message's work, unless an update had just shown that there was none.
	ours := j.id == "" || found.id != j.id || (j.createDoubt.isLost() && !j.byCorrelation)
	if j.op != Create && !ours {
		j.collided, j.target, j.updateDoubt = true, j.id, cmp.Or(j.updateDoubt, j.createDoubt)
		return "", errAgain
	}
	if d := j.createDoubt; d != nil {
		j.foundOut = true
		j.rememberNotes(d.since)
		j.rememberCreated()
	}
	return Duplicate, nil
}

// explainRefusal tells a collision from a refusal. The words for a collision are vague, and a business rule may turn a
// repeat down before it gets to collide, so the record is looked for whatever they are.
func (j *job) explainRefusal(ctx context.Context, failure *servicenow.Error) (Outcome, error) {
	collision, at := classify(failure) == ClassConflict, time.Now()
	found, err := j.find(ctx, j.newID, collision)
	if err == nil && collision && !found.exists() && !found.unreadable {
		if err = j.settle(ctx, at); err == nil {
			found, err = j.find(ctx, j.newID, true)
		}
	}
	switch {
	case err != nil:
		return "", err
	case found.exists():
		return j.alreadyThere(found)
	case collision && (found.unreadable || j.createDoubt.isLost()):
		return "", reject(ClassUnknown, "the record collides with one that the user cannot see, which may be its own earlier "+
			"attempt; grant read access to tell: %w", failure)
	default:
		return "", refusal(failure)
	}
}

// settleCreate returns the record if the doubtful create made it, no match if it may be sent again, or a verdict.
func (j *job) settleCreate(ctx context.Context, d *doubt) (match, error) {
	t, policy := j.table, j.w.conf.OnAmbiguousCreate
	if policy == AmbiguousRetry {
		return match{}, nil
	}
	if policy == AmbiguousFail && d.lost {
		return match{}, j.unresolved(ctx, d, "on_ambiguous_create is fail")
	}
	if j.newID != "" && !t.ignoresIDs.Load() {
		found, err := j.find(ctx, j.newID, false)
		// Where ids are kept, a repeat collides with a record that is hidden or slow to show.
		if err != nil || found.exists() || t.keepsIDs.Load() {
			return found, err
		}
	}
	if j.byCorrelation {
		return j.lookUp(ctx, d.at)
	}
	if !d.lost {
		return match{}, nil
	}
	if !t.ignoresIDs.Load() {
		if found, safe, err := j.settleFirstCreate(ctx, d); err != nil || safe {
			return found, err
		}
	}
	return match{}, j.unresolved(ctx, d, "the instance does not seem to keep the sys_id that would identify it")
}

// settleFirstCreate is for when no create has yet shown whether the instance keeps our ids. If it does not, a repeat
// would not collide, so the newest records are searched for one that looks like ours.
func (j *job) settleFirstCreate(ctx context.Context, d *doubt) (found match, safe bool, err error) {
	t := j.table
	if err = j.settle(ctx, d.at); err != nil {
		return found, false, err
	}
	if found, err = j.find(ctx, j.newID, false); err != nil || found.exists() || found.unreadable {
		return found, true, err
	}
	const newest = 200
	telling := field{name: "sys_id"}
	for _, f := range j.fields {
		if !f.unechoed && len(f.value) > len(telling.value) && servicenow.CheckFieldName(f.name) == nil {
			telling = f
		}
	}
	keys := []string{"sys_created_on", telling.name}
	page, err := j.w.client.ListOnce(ctx, servicenow.ListRequest{
		Table: t.name, Query: "ORDERBYDESCsys_created_on", Fields: keys, Keys: keys, Limit: newest,
	})
	if err != nil && servicenow.KindOf(err) != servicenow.KindQueryDenied {
		return found, false, err
	}
	since := j.stampAt(d.since)
	lookalike := slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool {
		value := row.Keys[1] // which the instance may have cut short
		return row.Keys[0] >= since && (telling.value == "" || sameValue(telling.value, value) || (value != "" && strings.HasPrefix(telling.value, value)))
	})
	return found, !t.ignoresIDs.Load() && (t.keepsIDs.Load() || !lookalike), nil
}

// unresolved waits out any outage before it gives its verdict, so that the stream holds instead of draining.
func (j *job) unresolved(ctx context.Context, d *doubt, why string) error {
	if err := j.table.probe(ctx); err != nil {
		return err
	}
	// The key's next message must allow for the record and its notes.
	j.rememberCreated()
	j.rememberNotes(d.since)
	return reject(ClassUnknown, "the record may or may not have been created, and %s; look for it before replaying the message: %w", why, d.cause)
}
