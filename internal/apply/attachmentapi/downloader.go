package attachmentapi

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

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

	// witness is the latest small file that came whole. Fetching it again tells another file's failure from an outage.
	witness atomic.Pointer[File]
}

const maxWitnessBytes = 4 << 20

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
	switch {
	case neverWorked(d.Client, err):
		return File{}, nil, fmt.Errorf("%w: %w", ErrNeverWorked, err)
	case err != nil:
		return one.file, nil, err
	}
	one.file.fillIn(one.bytes)
	if len(one.bytes) > 0 && len(one.bytes) <= maxWitnessBytes {
		d.witness.Store(new(one.file))
	}
	return one.file, one.bytes, nil
}

// servesAnother reports whether a file that came whole before does so now.
func (d *Downloader) servesAnother(ctx context.Context) bool {
	witness := d.witness.Load()
	if witness == nil {
		return false
	}
	_, err := fetch(ctx, d.Client, *witness, maxWitnessBytes)
	return err == nil
}
