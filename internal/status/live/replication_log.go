package live

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/wait"
)

// Logger is the part of a log that LogReplications writes to.
type Logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}

// LogReplications logs a line for each active replication once per interval, and at once when its trouble begins, ends
// or is of another kind. It returns when ctx ends.
func (r *Registry) LogReplications(ctx context.Context, log Logger, interval time.Duration) {
	logged, due := map[*Replication]status.Replication{}, time.Now().Add(interval)
	for wait.Sleep(ctx, min(interval, time.Second)) == nil {
		now, present := time.Now(), map[*Replication]status.Replication{}
		all := !now.Before(due)
		if all {
			due = now.Add(interval)
		}
		for _, rep := range r.replications.all() {
			before, d := logged[rep], rep.describe(now)
			present[rep] = before
			if d.Active && (all || troubleOf(d) != troubleOf(before)) {
				present[rep] = d
				logReplication(log, d, before)
			}
		}
		logged = present
	}
}

// troubleOf leaves out the error's words, which may hold counts and times.
func troubleOf(r status.Replication) string {
	if r.Error == "" {
		return ""
	}
	return r.State + " " + r.ErrorSide
}

func logReplication(log Logger, now, before status.Replication) {
	line := fmt.Sprintf("Replication status: %s state=%s messages=%d bytes=%d lag=%d",
		now.Name, now.State, now.Messages-before.Messages, now.Bytes-before.Bytes, now.Lag)
	switch {
	case now.Error != "":
		log.Warnf("%s error_since=%s side=%s error=%s", line, now.ErrorSince.Format(time.RFC3339), now.ErrorSide, now.Error)
	case len(now.Warnings) > 0:
		log.Warnf("%s warning=%s", line, strings.Join(now.Warnings, "; "))
	default:
		log.Infof("%s", line)
	}
}
