package boltcache

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"go.etcd.io/bbolt"
)

// Format 1 is a bbolt file with two buckets. "snconnect" holds the key "format". "items" holds, under each cache key:
//
//	4 bytes  CRC-32C of the key and of what follows (bbolt checksums only its own meta pages)
//	8 bytes  expiry in Unix milliseconds, or 0 for never
//	         the value
//
// Numbers are big-endian. Every release must open every earlier format; testdata keeps a file of each.
const (
	formatVersion = "1"
	checksumSize  = 4
	headerSize    = checksumSize + 8
)

var (
	metaBucket  = []byte("snconnect")
	formatKey   = []byte("format")
	itemsBucket = []byte("items")
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
)

type item struct {
	expiresMillis int64
	value         []byte
}

func (i item) expired(now time.Time) bool {
	return i.expiresMillis != 0 && i.expiresMillis <= now.UnixMilli()
}

func (i item) encode(key []byte) []byte {
	stored := make([]byte, checksumSize, headerSize+len(i.value))
	stored = binary.BigEndian.AppendUint64(stored, uint64(i.expiresMillis))
	stored = append(stored, i.value...)
	binary.BigEndian.PutUint32(stored, checksum(key, stored[checksumSize:]))
	return stored
}

func decodeItem(key, stored []byte) (item, error) {
	if len(stored) < headerSize || binary.BigEndian.Uint32(stored) != checksum(key, stored[checksumSize:]) {
		return item{}, damaged(fmt.Sprintf("the item %.100q fails its checksum", key))
	}
	return item{expiresMillis: int64(binary.BigEndian.Uint64(stored[checksumSize:])), value: stored[headerSize:]}, nil
}

func checksum(key, rest []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, rest)
}

func damaged(cause string) error {
	return fmt.Errorf("the file is damaged or is not a bolt cache (%s); check `path`, restore the file from a backup, "+
		"or move it away to start again without its checkpoints", cause)
}

// verify reads every item, so that a key that was damaged is an error and not a key that does not exist.
func verify(tx *bbolt.Tx, fileSize int64) error {
	if tx.Size() > fileSize {
		return damaged(fmt.Sprintf("it is cut short at %d of %d bytes", fileSize, tx.Size()))
	}
	if first, _ := tx.Cursor().First(); first == nil {
		return nil // The process that created it died before its first write.
	}
	meta, items := tx.Bucket(metaBucket), tx.Bucket(itemsBucket)
	if meta == nil {
		return errors.New("the file is another program's bbolt database; set `path` to a file of its own")
	}
	if version := meta.Get(formatKey); string(version) != formatVersion {
		return fmt.Errorf("the file has format %.20q and this release reads format %s; run the newer snconnect that wrote it", version, formatVersion)
	}
	if items == nil {
		return damaged("its items are missing")
	}
	return items.ForEach(func(key, stored []byte) error {
		_, err := decodeItem(key, stored)
		return err
	})
}

func initialise(tx *bbolt.Tx) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	if _, err := tx.CreateBucketIfNotExists(itemsBucket); err != nil {
		return err
	}
	return meta.Put(formatKey, []byte(formatVersion))
}
