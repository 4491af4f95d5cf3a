package boltcache

import (
	"time"

	"go.etcd.io/bbolt"
)

// IsIdle reports, without waiting, whether the file can be opened, which shows that no reader has it.
func IsIdle(path string) bool {
	return survivingDamage(func() error {
		db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: time.Nanosecond})
		if err != nil {
			return err
		}
		return db.Close()
	}) == nil
}
