package boltcache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/snconnect/snconnect/internal/wait"
)

// ErrHeldByAnotherProcess is wrapped by the error of a cache whose file another process has open.
var ErrHeldByAnotherProcess = errors.New("the file is held by another process")

const (
	// lockWait covers a restart in which the old process is still closing the file.
	lockWait      = 2 * time.Second
	sweepInterval = time.Minute
)

// openFiles lets resources share a file: bbolt's lock would otherwise make the process wait for itself.
var openFiles struct {
	sync.Mutex
	list []*sharedFile
}

type sharedFile struct {
	path      string
	identity  fs.FileInfo
	db        *bbolt.DB
	writes    groupWriter
	users     int // guarded by openFiles
	stopSweep context.CancelFunc
	sweeper   sync.WaitGroup
}

func acquire(path string) (*sharedFile, error) {
	openFiles.Lock()
	defer openFiles.Unlock()

	isNew := true
	if info, err := os.Stat(path); err == nil {
		if info.IsDir() {
			return nil, fmt.Errorf("this is a directory; set `path` to a file, such as %s", filepath.Join(path, "cursors.db"))
		}
		for _, file := range openFiles.list {
			if os.SameFile(file.identity, info) {
				file.users++
				return file, nil
			}
		}
		if info.Size() > 0 {
			isNew = false
			if err := inspect(path); err != nil {
				return nil, err
			}
		}
	}
	db, err := openForWriting(path)
	if err != nil {
		if isNew && !errors.Is(err, ErrHeldByAnotherProcess) {
			emptyIfCut(path)
		}
		return nil, err
	}
	identity, err := os.Stat(path)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	file := &sharedFile{path: path, identity: identity, db: db, users: 1, stopSweep: stop}
	file.sweeper.Go(func() { file.sweepUntilDone(ctx) })
	openFiles.list = append(openFiles.list, file)
	return file, nil
}

func (f *sharedFile) release() error {
	openFiles.Lock()
	defer openFiles.Unlock()

	if f.users--; f.users > 0 {
		return nil
	}
	openFiles.list = slices.DeleteFunc(openFiles.list, func(other *sharedFile) bool { return other == f })
	f.stopSweep()
	f.sweeper.Wait()
	return f.db.Close()
}

// inspect opens the file read-only, so that one we refuse is never written to.
func inspect(path string) error {
	return survivingDamage(func() error {
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockWait})
		if err != nil {
			return explainOpen(err, damaged(err.Error()))
		}
		defer func() { _ = db.Close() }()
		// The size only holds still under the lock.
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		return db.View(func(tx *bbolt.Tx) error { return verify(tx, info.Size()) })
	})
}

func openForWriting(path string) (db *bbolt.DB, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("cannot create its directory: %w; set `path` to a place that this user may write to", err)
	}
	err = survivingDamage(func() (err error) {
		if db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait}); err != nil {
			return explainOpen(err, err)
		}
		if err := db.Update(initialise); err != nil {
			return errors.Join(err, db.Close())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	syncDirectory(filepath.Dir(path))
	return db, nil
}

// emptyIfCut undoes a creation that a full disk cut short, which the next start would take for a damaged file.
func emptyIfCut(path string) {
	smallestWhole := int64(4 * os.Getpagesize())
	if info, err := os.Stat(path); err == nil && info.Size() < smallestWhole {
		_ = os.Truncate(path, 0) // The caller reports the failure that matters.
	}
}

func explainOpen(err, otherwise error) error {
	var pathErr *fs.PathError
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%w; stop that one, give this pipeline its own `path`, or use the redpanda or redis cache to share checkpoints", ErrHeldByAnotherProcess)
	case errors.As(err, &pathErr) && pathErr.Op == "write":
		return fmt.Errorf("%w; free some space there, or set `path` to another disk", err)
	case errors.As(err, &pathErr):
		return fmt.Errorf("%w; set `path` to a file that this user may read and write", err)
	default:
		return otherwise
	}
}

// survivingDamage turns into an error the panic, or the fault in mapped memory, with which bbolt meets a bad page.
func survivingDamage(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Sprint(cause))
		}
	}()
	return read()
}

// syncDirectory makes a new file's name survive a power cut. Windows and some file systems cannot, which is no failure.
func syncDirectory(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

func (f *sharedFile) sweepUntilDone(ctx context.Context) {
	for wait.Sleep(ctx, sweepInterval) == nil {
		// Reads ignore expired items, so a failed sweep costs only space until the next.
		_ = f.sweep()
	}
}

func (f *sharedFile) sweep() error {
	now := time.Now()
	expired := func(key, stored []byte) bool {
		item, err := decodeItem(key, stored)
		return err == nil && item.expired(now)
	}
	var keys [][]byte
	err := f.db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(itemsBucket).ForEach(func(key, stored []byte) error {
			if expired(key, stored) {
				keys = append(keys, bytes.Clone(key))
			}
			return nil
		})
	})
	if err != nil || len(keys) == 0 {
		return err
	}
	return f.db.Update(func(tx *bbolt.Tx) error {
		items := tx.Bucket(itemsBucket)
		for _, key := range keys {
			// The key may have been set again since the scan.
			if expired(key, items.Get(key)) {
				if err := items.Delete(key); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
