package emit

import (
	"maps"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// restoredRows holds the rows that were found after their delete, for as long as a replica may lack them. A restore keeps
// the row's old stamp, so the versions sent do not show it.
type restoredRows struct {
	window servicenow.Stamp
	rows   map[key]restore
}

type restore struct {
	// deleted is the stamp of the latest deletion that the row has come back from.
	deleted servicenow.Stamp
	until   time.Time
}

func (r restoredRows) note(deletions []LookedUp) {
	now := time.Now()
	maps.DeleteFunc(r.rows, func(_ key, known restore) bool { return now.After(known.until) })
	for _, d := range deletions {
		if d.IsUnexplained() {
			k := keyOf(d.ID)
			r.rows[k] = restore{deleted: max(r.rows[k].deleted, d.Stamp), until: now.Add(time.Duration(r.window+1) * time.Second)}
		}
	}
}

func (r restoredRows) has(k key) bool { return time.Now().Before(r.rows[k].until) }

// outlives reports whether a row has come back from a later deletion than d.
func (r restoredRows) outlives(d Deletion) bool {
	k := keyOf(d.ID)
	return r.has(k) && r.rows[k].deleted > d.Stamp
}
