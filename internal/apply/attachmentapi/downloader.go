package attachmentapi

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// The reasons, beside apply.ClassInvalid and apply.ClassNotFound, for which a file cannot be had.
const (
	ClassWithheld apply.Class = "withheld"
	ClassTooLarge apply.Class = "too_large"
	ClassDamaged  apply.Class = "damaged"
)

// ErrNeverWorked is in the chain of a failure that no wait can mend: a login or a certificate that was wrong from the start.
var ErrNeverWorked = errors.New("cannot download from ServiceNow")

// Downloader fetches files. It is safe for concurrent use.
type Downloader struct {
	Client  *servicenow.Client
	MaxSize int64
	// Patience is how long a row's content may take to become whole, or its scan to end.
	Patience time.Duration
}

// Download holds through an outage, and tells held of each of its failures. It fails with an *apply.Rejection for a file that
// cannot be had, and otherwise only with ErrNeverWorked or at the end of ctx.
func (d *Downloader) Download(ctx context.Context, id string, held func(reason error)) (File, []byte, error) {
	if err := checkID(id); err != nil {
		return File{}, nil, apply.Reject(apply.ClassInvalid, "%w", err)
	}
	one := &download{Downloader: d, id: id}
	err := wait.Retry(ctx, d.Client.Backoff(), func() error { return one.try(ctx) }, func(failure wait.Failure) bool {
		if _, rejected := errors.AsType[*apply.Rejection](failure.Err); rejected || neverWorked(d.Client, failure.Err) {
			return false
		}
		d.Client.CountRetry()
		held(failure.Err)
		return true
	})
	if err == nil {
		one.file.fillIn(one.bytes)
	}
	if neverWorked(d.Client, err) {
		err = fmt.Errorf("%w: %w", ErrNeverWorked, err)
	}
	return one.file, one.bytes, err
}

// download is one file's way through its tries.
type download struct {
	*Downloader
	id    string
	file  File
	bytes []byte
	// doubts counts the tries in a row that told against the file itself, the first of which was at doubtedSince.
	doubts       int
	doubtedSince time.Time
}

// try reads the row again each time, since it may have gone, been withheld or become whole. That also shows whether the
// instance still serves the user.
func (d *download) try(ctx context.Context) (err error) {
	doubts := d.doubts
	d.doubts = 0
	d.file, err = describe(ctx, d.Client, d.id)
	size, _ := d.file.size()
	switch {
	case servicenow.KindOf(err) == servicenow.KindNotFound:
		return apply.Reject(apply.ClassNotFound, "attachment %s is gone: %w", d.id, err)
	case err != nil:
		return err
	case d.file.State == stateWithheld:
		return apply.Reject(ClassWithheld, "attachment %s is withheld, as after a scan has found a virus (its state is %s)", d.id, stateWithheld)
	case size > d.MaxSize:
		return d.tooLarge(size)
	}
	d.bytes, err = fetch(ctx, d.Client, d.file, d.MaxSize)
	pending := d.file.State == statePending
	switch kind := servicenow.KindOf(err); {
	case err == nil && int64(len(d.bytes)) > d.MaxSize:
		return d.tooLarge(int64(len(d.bytes)))
	case err == nil && len(d.bytes) == 0 && d.file.Hash == "" && pending && !d.doubt(doubts, true):
		return fmt.Errorf("attachment %s has no content yet", d.id)
	case isDamage(err) && d.doubt(doubts, true):
		return apply.Reject(ClassDamaged, "attachment %s did not come whole in %d tries: %w", d.id, d.doubts, err)
	case (kind == servicenow.KindRefused || kind == servicenow.KindNotFound) && d.doubt(doubts, pending):
		return apply.Reject(ClassWithheld, "attachment %s is withheld: %w", d.id, err)
	}
	return err
}

// doubt counts a try against the file, and reports whether to give up. One is never enough: a role may have gone only just now.
func (d *download) doubt(before int, mayMend bool) (enough bool) {
	if d.doubts = before + 1; before == 0 {
		d.doubtedSince = time.Now()
	}
	if !mayMend {
		return d.doubts > 1
	}
	return d.doubts >= max(2, d.Client.RetryPolicy().MaxAttempts) && time.Since(d.doubtedSince) >= d.Patience
}

func (d *download) tooLarge(size int64) error {
	return apply.Reject(ClassTooLarge, "attachment %s has %s, which is above max_size (%s); raise that to download it",
		d.id, humanize.IBytes(uint64(size)), humanize.IBytes(uint64(d.MaxSize)))
}
