package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// doubt is a write that was sent and has no verdict.
type doubt struct {
	// since is when the first such request was sent, and at when the last one ended.
	since, at time.Time
	// lost is set when the write may well have run. Otherwise the answer says that it did not, which is checked where
	// there is a way to, and believed where there is not.
	lost bool
	// running is set when the instance may still have been at work on it.
	running bool
	cause   error
}

func (d *doubt) isLost() bool { return d != nil && d.lost }

// try makes one pass at the write. It returns an outcome, a *verdict, or the reason to try again.
func (j *job) try(ctx context.Context, trial bool) (Outcome, error) {
	j.sentAt = j.w.ticks.Add(1)
	// A read finds out whether an outage is over without putting one more write in doubt.
	if trial {
		if err := j.table.probe(ctx); err != nil {
			return "", errors.New(err.Error())
		}
	}
	if err := j.prepare(ctx); err != nil {
		return "", err
	}
	if j.written == nil && !j.collided && (j.op == Create || j.createDoubt != nil) {
		return j.create(ctx)
	}
	if j.target == "" {
		found, err := j.lookUp(ctx, time.Time{})
		if err != nil {
			return "", err
		}
		if found.hidden {
			return "", cmp.Or(j.checkRowsVisible(ctx),
				reject(ClassNotFound, "a record with this %s exists, but the user may not read it; grant it access", j.w.conf.CorrelationField))
		}
		if found.id == "" {
			return j.missing(ctx, errors.New("no record matches"))
		}
		j.target, j.result.SysID, j.result.Number = found.id, found.id, found.number
	}
	if j.op == Delete {
		return j.delete(ctx)
	}
	return j.update(ctx)
}

// prepare turns the body into fields, once.
func (j *job) prepare(ctx context.Context) error {
	if j.prepared || j.op == Delete {
		return nil
	}
	conf := j.w.conf
	var p *payload
	// The second round allows for a column that was added a moment ago.
	for _, maxAge := range []time.Duration{dictionaryLife, dictionaryRecheck} {
		dict, err := j.table.dictionary(ctx, maxAge)
		if err != nil {
			return err
		}
		if p, err = buildPayload(conf, dict, j.body); err != nil {
			return err
		}
		if p.unknown == nil {
			break
		}
	}
	switch {
	case p.unknown != nil && conf.OnUnknownField == UnknownFail:
		return reject(ClassUnknownField, "the table has no field %.300s; use column names, which are lower case, or set on_unknown_field",
			strings.Join(p.unknown, ", "))
	case conf.OnUnknownField == UnknownReport:
		j.result.Dropped = p.unknown
	}
	if p.omittedNull && j.body.isRow() {
		j.table.warnOnce("null", "Rows for %s have null fields, which are left as they are; set on_null: clear if a field "+
			"that is emptied at the source should be emptied here", j.table.name)
	}
	j.result.Dropped = append(j.result.Dropped, p.unwritable...)
	j.fields, j.prepared = p.fields, true
	return nil
}

// send makes one write. A failure that leaves its outcome open is recorded in open.
func (j *job) send(ctx context.Context, v verb, req servicenow.Request, open **doubt, check func(*servicenow.Response) error) error {
	began := time.Now()
	j.verb, j.sentAt = v, j.w.ticks.Add(1)
	var resp *servicenow.Response
	var err error
	// A write that has been in a failed batch goes alone: it may be what made the batch fail.
	if j.w.batcher != nil && j.breakdowns == 0 && j.unserviced < 2 {
		resp, err = j.w.batcher.send(ctx, req)
	} else {
		resp, err = j.w.client.Send(ctx, req)
	}
	if errors.Is(err, errNotSent) {
		return err
	}
	j.result.Attempts++
	j.result.Request, j.result.Status = req.Body, 0
	if err == nil {
		j.result.Status = resp.Status
		if err = check(resp); err == nil {
			j.table.denials[v].succeeded(j.sentAt)
			j.table.breakdowns[v].succeeded(j.sentAt)
			return nil
		}
	}

	left, unserviced := errors.AsType[*unservicedError](err)
	failure := asFailure(err)
	if resp == nil && failure != nil {
		j.result.Status = failure.Status
	}
	if resp == nil && servicenow.KindOf(err) == servicenow.KindTableDenied {
		j.table.blanks.Store(0)
	}
	var lost bool
	switch {
	case unserviced:
		j.unserviced++
		lost = left.mayHaveRun
	case resp != nil, failure != nil && isBreakdown(failure):
		lost = true
	case failure != nil && failure.Kind == servicenow.KindNotFound && v == verbCreate:
		// The instance could not show the user what it may just have created.
		lost, err = true, servicenow.Malformed("it says that the new record was not found")
	case failure == nil || failure.Kind != servicenow.KindNotRun:
		return err
	}
	if *open == nil {
		*open = &doubt{since: began}
	}
	d := *open
	d.at, d.cause, d.lost = time.Now(), err, d.lost || lost
	d.running = errors.Is(err, servicenow.ErrTimeout) || j.result.Status == http.StatusGatewayTimeout
	if unserviced {
		return errAgain
	}
	return err
}

// refusal turns the instance's no into a verdict, unless it may be an outage. Other errors pass through.
func refusal(err error) error {
	switch failure := asFailure(err); {
	case failure == nil || failure.Kind != servicenow.KindRefused:
		return err
	case mayBeDenial(failure):
		return fmt.Errorf("%w: %w", errDenied, failure)
	default:
		return &verdict{classify(failure), failure}
	}
}

// settle waits until a write that ended at the given time has had its chance to show.
func (j *job) settle(ctx context.Context, at time.Time) error {
	return j.lane.sleep(ctx, time.Until(at.Add(j.w.conf.SettleTime)))
}

// outlast lets a request that timed out finish, so that it cannot land on top of the key's next write.
func (j *job) outlast(ctx context.Context, d *doubt) error {
	if d == nil || !d.running {
		return nil
	}
	return j.settle(ctx, d.at)
}

// stored takes in the record that a write returned. Fields that "" did not empty are emptied by a second request.
func (j *job) stored(outcome Outcome, sent []field, record body) (Outcome, error) {
	if number := record.text("number"); number != "" {
		j.result.Number = number
	}
	var uncleared []field
	var names []string
	for _, f := range notStored(sent, record) {
		// In a new record an empty field asks for its default, unless the record is a copy.
		if f.value == "" && record.has(f.name) && (outcome == Updated || j.body.isRow()) {
			j.table.choices.Store(f.name, true)
			uncleared, names = append(uncleared, f), append(names, f.name)
		} else if f.value != "" || !record.has(f.name) {
			j.result.Dropped = append(j.result.Dropped, f.name)
		}
	}
	if uncleared == nil {
		return outcome, nil
	}
	written := j.result
	written.Outcome, written.Dropped = outcome, slices.Concat(j.result.Dropped, names)
	j.written, j.target, j.fields = &written, j.result.SysID, uncleared
	return "", errAgain
}
