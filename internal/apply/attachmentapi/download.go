package attachmentapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// strayFailures is how many tries may fail before another file is fetched to find out why.
const strayFailures = 2

// download is one file's way through its tries.
type download struct {
	*Downloader
	id string
	// file is zero if the latest try could not read its row.
	file  File
	bytes []byte

	tries int
	// doubts counts the tries in a row that told against the file itself, the first of which was at doubtedSince.
	doubts       int
	doubtedSince time.Time
}

// try fails with an *apply.Rejection once the file has been given up on.
func (d *download) try(ctx context.Context) error {
	d.tries++
	err := d.read(ctx)
	if _, rejected := errors.AsType[*apply.Rejection](err); rejected || err == nil && !d.mayBeUnwritten() {
		return err
	}
	if err != nil && !d.blamesFile(ctx, err) {
		d.doubts = 0
		return err
	}
	if d.doubts == 0 {
		d.doubtedSince = time.Now()
	}
	d.doubts++
	// One try is never enough: a role may have gone only just now.
	waitedOut := d.doubts >= max(2, d.Client.RetryPolicy().MaxAttempts) && time.Since(d.doubtedSince) >= d.Patience
	switch {
	case err == nil && !waitedOut:
		return fmt.Errorf("attachment %s has no content yet", d.id)
	case err == nil:
		return nil
	case servicenow.IsRefusal(err) && (waitedOut || d.doubts > 1 && d.refusedAlone(err) && d.file.State != statePending):
		return apply.Reject(ClassWithheld, "attachment %s is withheld: %w", d.id, err)
	case waitedOut:
		return apply.Reject(ClassDamaged, "attachment %s did not come whole in %d tries: %w", d.id, d.tries, err)
	}
	return err
}

// read reads the row again each time, since it may have gone, been withheld or become whole. That also shows whether the
// instance still serves the user.
func (d *download) read(ctx context.Context) (err error) {
	d.bytes = nil
	d.file, err = describe(ctx, d.Client, d.id)
	size, _ := d.file.size()
	switch {
	case servicenow.KindOf(err) == servicenow.KindNotFound:
		return d.explainMissing(ctx, err)
	case err != nil:
		return err
	case d.file.State == stateWithheld:
		return apply.Reject(ClassWithheld, "attachment %s is withheld, as after a scan has found a virus (its state is %s)",
			d.id, stateWithheld)
	case size <= d.MaxSize:
		d.bytes, err = fetch(ctx, d.Client, d.file, d.MaxSize)
	}
	if size > d.MaxSize || errors.Is(err, errTooLarge) {
		return apply.Reject(ClassTooLarge, "attachment %s is above max_size, which is %d bytes; raise that to download it", d.id, d.MaxSize)
	}
	return err
}

// explainMissing tells a file that is gone, or hidden alone, from a lost role, which also hides a file that came before.
func (d *download) explainMissing(ctx context.Context, notFound error) error {
	gone := apply.Reject(apply.ClassNotFound, "attachment %s is gone: %w", d.id, notFound)
	witness := d.witness.Load()
	if witness == nil {
		return gone
	}
	for _, id := range []string{d.id, witness.SysID} {
		switch hidden, err := isHidden(ctx, d.Client, id); {
		case err != nil && !servicenow.IsRefusal(err):
			return err
		case !hidden:
			return gone
		}
	}
	return fmt.Errorf("attachment %s is hidden, and so is one that was downloaded before, so the user seems to have lost a role: "+
		"restore it, or run `snconnect resume --reject-held` if the file is meant to be hidden", d.id)
}

// mayBeUnwritten reports whether an empty file may be a row that shows before its content.
func (d *download) mayBeUnwritten() bool {
	return len(d.bytes) == 0 && d.file.Hash == "" && d.file.State == statePending
}

// refusedAlone reports whether the instance showed the row and refused its content, in other words than those for a lost role.
func (d *download) refusedAlone(err error) bool {
	return d.file.SysID != "" && servicenow.IsRefusal(err) && servicenow.KindOf(err) != servicenow.KindTableDenied
}

// blamesFile tells a failure of this file from an outage. Where the answer could be either, another file decides.
func (d *download) blamesFile(ctx context.Context, err error) bool {
	if isDamage(err) || d.refusedAlone(err) {
		return true
	}
	describedButFailed := d.file.SysID != "" && servicenow.IsTransient(err) && servicenow.KindOf(err) != servicenow.KindThrottled
	return d.tries > strayFailures && (describedButFailed || servicenow.IsRefusal(err)) && d.servesAnother(ctx)
}
