package attachmentapi

import (
	"slices"
	"sync"
	"time"
)

// recent remembers this process's writes for as long as a list may not show them.
type recent struct {
	settleTime time.Duration

	mu      sync.Mutex
	changes []change // oldest first
}

type change struct {
	at      time.Time
	address string
	file    File
	deleted bool
}

func (r *recent) note(at address, file File, deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.changes) > 0 && time.Since(r.changes[0].at) > r.settleTime {
		r.changes = r.changes[1:]
	}
	r.changes = append(r.changes, change{time.Now(), at.key(), file, deleted})
}

// since returns the changes that a list which begins now may miss.
func (r *recent) since(at address) (changes []change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := at.key()
	for _, c := range r.changes {
		if (c.deleted || c.address == key) && time.Since(c.at) <= r.settleTime {
			changes = append(changes, c)
		}
	}
	return changes
}

// amended brings a list up to date with the changes.
func amended(files []File, changes []change) []File {
	for _, c := range changes {
		files = slices.DeleteFunc(files, func(f File) bool { return f.SysID == c.file.SysID })
		if !c.deleted {
			files = append(files, c.file)
		}
	}
	return files
}
