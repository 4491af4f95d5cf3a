package boltcache

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/redpanda-data/benthos/v4/public/service/integration"
	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

func mustOpen(t *testing.T, path string) *cache {
	t.Helper()
	c, err := open(path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.close()) })
	return c
}

func requireValue(t *testing.T, c *cache, key, want string) {
	t.Helper()
	got, err := c.Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, want, string(got))
}

func golden(t *testing.T) []byte {
	t.Helper()
	content, err := os.ReadFile("testdata/format1.bolt")
	require.NoError(t, err)
	return content
}

func fileWith(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cursors.db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func databaseWith(t *testing.T, bucket, key, value string) []byte {
	t.Helper()
	path := fileWith(t, nil)
	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		b, err := tx.CreateBucket([]byte(bucket))
		require.NoError(t, err)
		return b.Put([]byte(key), []byte(value))
	}))
	require.NoError(t, db.Close())
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestPassesBenthosCacheSuite(t *testing.T) {
	integration.CacheTests(
		integration.CacheTestOpenClose(),
		integration.CacheTestMissingKey(),
		integration.CacheTestDoubleAdd(),
		integration.CacheTestDelete(),
		integration.CacheTestGetAndSet(50),
	).Run(t, fmt.Sprintf("cache_resources: [{label: testcache, bolt: {path: '%s/$ID.db'}}]", t.TempDir()))
}

func TestValuesSurviveReopeningInADirectoryItMade(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", "deep", "cursors.db")
	c := mustOpen(t, path)
	require.NoError(t, c.Set(t.Context(), "../a b/é", []byte("v"), nil))
	require.NoError(t, c.Set(t.Context(), "empty", nil, nil))
	require.ErrorContains(t, c.Set(t.Context(), "", nil, nil), "a key must have")
	require.NoError(t, c.close())

	c = mustOpen(t, path)
	requireValue(t, c, "../a b/é", "v")
	requireValue(t, c, "empty", "")
}

func TestResourcesShareAFileUnderAnySpellingOfItsPath(t *testing.T) {
	path := fileWith(t, nil)
	link := filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(path, link))
	first, second := mustOpen(t, path), mustOpen(t, link)
	require.NoError(t, first.Set(t.Context(), "k", []byte("v"), nil))
	require.NoError(t, first.Close(t.Context()))
	require.NoError(t, first.Close(t.Context()))
	requireValue(t, second, "k", "v")
}

func TestSaysWhenAnotherProcessHoldsTheFile(t *testing.T) {
	path := fileWith(t, golden(t))
	// The lock belongs to the descriptor, so a bare bbolt handle is as good as another process.
	holder, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		_, err := open(path)
		require.ErrorIs(t, err, ErrHeldByAnotherProcess)
		require.ErrorContains(t, err, path)
	})
	require.NoError(t, holder.Close())
	mustOpen(t, path)
}

func TestItemsExpireAndAreSweptFromTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := mustOpen(t, fileWith(t, nil))
		ttl := 10 * time.Second
		require.NoError(t, c.SetMulti(t.Context(),
			service.CacheItem{Key: "swept", TTL: &ttl}, service.CacheItem{Key: "again", TTL: &ttl}))
		time.Sleep(ttl - time.Second)
		require.ErrorIs(t, c.Add(t.Context(), "again", nil, nil), service.ErrKeyAlreadyExists)
		time.Sleep(time.Second)
		_, err := c.Get(t.Context(), "swept")
		require.ErrorIs(t, err, service.ErrKeyNotFound)
		require.NoError(t, c.Add(t.Context(), "again", []byte("kept"), nil))

		time.Sleep(2 * sweepInterval)
		requireValue(t, c, "again", "kept")
		require.NoError(t, c.file.db.View(func(tx *bbolt.Tx) error {
			require.Nil(t, tx.Bucket(itemsBucket).Get([]byte("swept")))
			return nil
		}))
	})
}

func TestOpensFormat1(t *testing.T) {
	c := mustOpen(t, fileWith(t, golden(t)))
	requireValue(t, c, "forever", "first value")
	requireValue(t, c, "until-2200", "second value")
	_, err := c.Get(t.Context(), "until-2020")
	require.ErrorIs(t, err, service.ErrKeyNotFound)
}

func TestRefusesAndLeavesAloneAFileItCannotTrust(t *testing.T) {
	good := golden(t)
	const metaPages = 2 * 4096
	for name, test := range map[string]struct {
		content []byte
		want    string
	}{
		"text":            {[]byte("input:\n  stdin: {}\n"), "is not a bolt cache"},
		"long text":       {bytes.Repeat([]byte("some text\n"), 5000), "is not a bolt cache"},
		"cut short":       {good[:metaPages+100], "damaged"},
		"pages wiped":     {append(bytes.Clone(good[:metaPages]), make([]byte, len(good)-metaPages)...), "damaged"},
		"value altered":   {bytes.ReplaceAll(good, []byte("first value"), []byte("first valuE")), "fails its checksum"},
		"key altered":     {bytes.ReplaceAll(good, []byte("forever"), []byte("forevec")), "fails its checksum"},
		"another program": {databaseWith(t, "members", "k", "v"), "another program's"},
		"newer format":    {databaseWith(t, "snconnect", "format", "2"), "run the newer snconnect"},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t, test.content)
			_, err := open(path)
			require.ErrorContains(t, err, test.want)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			require.True(t, bytes.Equal(test.content, after), "the file was changed")
		})
	}
}

func TestRefusesADirectoryAsPath(t *testing.T) {
	_, err := open(t.TempDir())
	require.ErrorContains(t, err, "this is a directory")
}

func TestWritesThatArriveDuringASyncShareTheNext(t *testing.T) {
	const writers = 50
	c := mustOpen(t, filepath.Join(t.TempDir(), "cursors.db"))
	writes := &c.file.writes
	blocker, err := c.file.db.Begin(true)
	require.NoError(t, err)
	before := blocker.ID()
	writes.writing.Lock()
	results := make(chan error)
	for i := range writers {
		go func() { results <- c.Set(t.Context(), fmt.Sprint("key", i), fmt.Append(nil, i), nil) }()
	}
	require.Eventually(t, func() bool {
		writes.mu.Lock()
		defer writes.mu.Unlock()
		return writes.next != nil && len(writes.next.items) == writers
	}, time.Minute, time.Millisecond)
	require.ErrorContains(t, c.Set(t.Context(), "", nil, nil), "a key must have")
	require.NoError(t, blocker.Rollback())
	writes.writing.Unlock()
	for range writers {
		require.NoError(t, <-results)
	}
	for i := range writers {
		requireValue(t, c, fmt.Sprint("key", i), fmt.Sprint(i))
	}
	require.NoError(t, c.file.db.View(func(tx *bbolt.Tx) error {
		require.Equal(t, before, tx.ID(), "one transaction wrote them all")
		return nil
	}))
}
