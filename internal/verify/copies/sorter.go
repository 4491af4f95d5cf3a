package copies

import (
	"context"
	"fmt"
	"os"

	"github.com/lanrat/extsort"

	"github.com/snconnect/snconnect/internal/wait"
)

// entriesInMemory is how many entries are sorted at a time. Beyond that they go to a temporary file.
const entriesInMemory = 1 << 16

// sorter takes entries as they are read, and gives them back by family. Its work ends with the context that it was made with.
type sorter struct {
	in     chan entry
	sorted <-chan entry
	result <-chan error
	// stopped ends when the sorter takes no more entries.
	stopped context.Context
}

func newSorter(ctx context.Context) *sorter {
	s := &sorter{in: make(chan entry, 1024)}
	config := extsort.DefaultConfig()
	config.ChunkSize, config.NumWorkers, config.TempFilesDir = entriesInMemory, 1, os.TempDir()
	external, sorted, result := extsort.Generic(s.in, decodeEntry, encodeEntry, compareEntries, config)
	stopped, stop := context.WithCancel(ctx)
	s.sorted, s.result, s.stopped = sorted, result, stopped
	go func() {
		defer stop()
		external.Sort(ctx)
	}()
	return s
}

// add fails if the sorter has. The reason then comes from families.
func (s *sorter) add(e entry) error { return wait.Send(s.stopped, s.in, e) }

// families ends the adding, and passes each family to each. byStamp splits one by timestamp where that changes no outcome, so that a
// flood of identical records need not be in memory at once.
func (s *sorter) families(byStamp bool, each func([]entry)) error {
	close(s.in)
	var family []entry
	for e := range s.sorted {
		if len(family) > 0 && (e.family != family[0].family || (byStamp && !e.compactable && e.stamp != family[0].stamp)) {
			each(family)
			family = family[:0]
		}
		family = append(family, e)
	}
	if err := <-s.result; err != nil {
		return fmt.Errorf("cannot sort the records: %w (set TMPDIR to a directory with room, or narrow the window)", err)
	}
	each(family)
	return nil
}
