package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// crossingTime is the longest that another writer is taken to need from reading the entry to having written it.
	crossingTime = time.Second
	editTries    = 20
	keptEdits    = 100
)

var (
	// afterCrossing spreads out the writers that have to try again.
	afterCrossing = wait.Backoff{First: 100 * time.Millisecond, Longest: time.Second, Jitter: 1}
	errCrossed    = errors.New("other commands keep changing the stored requests at the same time; try again")
	// privateEdits makes writers take turns at a cache that only this process has.
	privateEdits sync.Mutex
)

// PrivateCache is a Cache that can tell whether no other process has it open.
type PrivateCache interface {
	IsPrivate(ctx context.Context) bool
}

// Inbox is the cache entry with a reader's Requests. Any process may change it. It is safe for concurrent use.
//
// Caches have no compare-and-swap, so a writer waits until any write that crossed its own has landed, looks whether its
// change is still there, and otherwise makes it again. One that was too slow for that to hold says so.
type Inbox struct {
	Cache Cache
	Key   string
	// Warnf hears of what may have cost another request.
	Warnf func(format string, args ...any)
	// OnWrite, if set, is called as soon as a change can be read.
	OnWrite func()

	// writing keeps this Inbox's own writers from crossing.
	writing wait.Lock
}

// Read returns no requests when there is no entry.
func (in *Inbox) Read(ctx context.Context) (Requests, error) {
	return readEntry[Requests](ctx, in.Cache, in.Key)
}

func readEntry[T Requests | idList | receiptList](ctx context.Context, cache Cache, key string) (entry T, err error) {
	data, found, err := get(ctx, cache, key)
	if err != nil || !found {
		return entry, err
	}
	return decodeEntry[T](key, data)
}

func writeEntry[T Requests | idList | receiptList](ctx context.Context, cache Cache, key string, entry T) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if len(data) > maxEntryBytes {
		return fmt.Errorf("the cache entry %s would pass its limit of %d bytes; let some resends end, or cancel them", key, maxEntryBytes)
	}
	return set(ctx, cache, key, data)
}

// edit changes the requests of the table whose checkpoint has a key, and clears away the resends that have ended. It may call
// change more than once.
func (in *Inbox) edit(ctx context.Context, table string, change func(*TableRequests) error) error {
	before, err := in.Read(ctx)
	if err != nil && !errors.Is(err, ErrDamaged) {
		return err
	}
	ended, err := in.endedAmong(ctx, before)
	if err != nil {
		return err
	}
	e := &edit{inbox: in, id: rand.Text(), table: table, change: change, ended: ended}
	if cache, ok := in.Cache.(PrivateCache); ok && cache.IsPrivate(ctx) {
		privateEdits.Lock()
		err = e.write(ctx)
		privateEdits.Unlock()
	} else {
		err = wait.Retry(ctx, afterCrossing, func() error { return e.writeAndConfirm(ctx) }, func(f wait.Failure) bool {
			return errors.Is(f.Err, errCrossed) && f.Tries < editTries
		})
	}
	if err != nil {
		return err
	}
	for _, key := range e.unneeded {
		_ = set(ctx, in.Cache, key, nil) // A failure costs only space.
	}
	return nil
}

// endedAmong returns the ids of the resends that have a receipt.
func (in *Inbox) endedAmong(ctx context.Context, requests Requests) (map[string]bool, error) {
	ended := map[string]bool{}
	for table, asked := range requests.Tables {
		if len(asked.Resends) == 0 {
			continue
		}
		receipts, err := NewStore(in.Cache, table).Receipts(ctx)
		if IsCacheFailure(err) {
			return nil, err
		}
		for _, receipt := range receipts {
			ended[receipt.ID] = true
		}
	}
	return ended, nil
}

// edit is one change on its way into the Inbox.
type edit struct {
	inbox     *Inbox
	id, table string
	change    func(*TableRequests) error
	ended     map[string]bool
	// unneeded are the keys of the ids of the resends that the last write took out.
	unneeded []string
}

func (e *edit) writeAndConfirm(ctx context.Context) error {
	if err := e.inbox.writing.Lock(ctx); err != nil {
		return err
	}
	began := time.Now()
	err := e.write(ctx)
	took := time.Since(began)
	e.inbox.writing.Unlock()
	if err != nil {
		return err
	}
	if took > crossingTime {
		e.inbox.Warnf("the cache took %v to store the request, so one that another command made just then may have been "+
			"overwritten; `snconnect status` shows what is in force", took.Round(time.Millisecond))
	}
	// The others are probably as slow.
	if err := wait.Sleep(ctx, crossingTime+2*took); err != nil {
		return err
	}
	now, err := e.inbox.Read(ctx)
	switch {
	case err != nil && !errors.Is(err, ErrDamaged):
		return err
	case !slices.Contains(now.Edits, e.id):
		return errCrossed
	}
	return nil
}

func (e *edit) write(ctx context.Context) error {
	before, err := e.inbox.Read(ctx)
	if errors.Is(err, ErrDamaged) {
		e.inbox.Warnf("%v, and is replaced; repeat any pause or resend that it held", err)
	} else if err != nil {
		return err
	}
	edits := append(before.Edits[max(0, len(before.Edits)+1-keptEdits):], e.id)
	after := Requests{Version: requestsVersion, Edits: edits, Tables: map[string]TableRequests{e.table: {}}}
	for table, asked := range before.Tables {
		asked.Resends = slices.DeleteFunc(slices.Clone(asked.Resends), func(r Resend) bool { return e.ended[r.ID] })
		after.Tables[table] = asked
	}
	own := after.Tables[e.table]
	if err := e.change(&own); err != nil {
		return err
	}
	after.Tables[e.table], e.unneeded = own, nil
	for table, asked := range after.Tables {
		for _, resend := range before.Tables[table].Resends {
			if resend.Named > 0 && !asked.Has(resend.ID) {
				e.unneeded = append(e.unneeded, idsKey(table, resend.ID))
			}
		}
		if !asked.IsPaused() && len(asked.Resends) == 0 {
			delete(after.Tables, table)
		}
	}
	if err := writeEntry(ctx, e.inbox.Cache, e.inbox.Key, after); err != nil {
		return err
	}
	if e.inbox.OnWrite != nil {
		e.inbox.OnWrite()
	}
	return nil
}
