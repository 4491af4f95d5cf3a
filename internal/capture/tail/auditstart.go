package tail

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// startLifetime is short beside the time between two prunings of the audit.
const startLifetime = time.Minute

// auditStart lets the tables that start together share one look at the audit's oldest rows.
type auditStart struct {
	// looking guards the rest, and is held across the request.
	looking  wait.Lock
	oldest   scan.Glimpse
	lookedAt time.Time
}

func (s *auditStart) look(ctx context.Context, src *scan.Source) (scan.Glimpse, error) {
	if err := s.looking.Lock(ctx); err != nil {
		return scan.Glimpse{}, err
	}
	defer s.looking.Unlock()
	if time.Since(s.lookedAt) >= startLifetime {
		everything := scan.Read{Span: scan.Between(servicenow.Beginning, src.Now()+1)}
		oldest := src.Peek(servicenow.WithTimeout(ctx, startPatience), everything, 0, false)
		if err := ctx.Err(); err != nil {
			return scan.Glimpse{}, err
		}
		s.oldest, s.lookedAt = oldest, time.Now()
	}
	return s.oldest, nil
}
