package capture

import (
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// exportGoal says when a table has sent everything that existed at its start.
//
// A row that changes while a snapshot runs may leave that snapshot for the tail, so the tail has to get past the
// snapshot's end as well.
type exportGoal struct {
	// target is after the start, and rowsTarget after the end of the snapshots too.
	target, rowsTarget servicenow.Stamp
	copying            bool
	rowsDone           bool
}

// exportRound is what one round of the poller has achieved.
type exportRound struct {
	now servicenow.Stamp
	// copying says that a snapshot was under way as it began.
	copying bool
	// polled says that the rows were polled, from the second polledAt. sawEverything includes the open second.
	polled, sawEverything bool
	polledAt              servicenow.Stamp
	proof                 scan.Proof
	// deletesReached is now for a table without deletes.
	deletesReached servicenow.Stamp
	// awaitsDepartures says that rows which were reclassified out of the table have yet to be looked for.
	awaitsDepartures bool
}

func (g *exportGoal) isMetBy(round exportRound) bool {
	if g.copying && !round.copying {
		g.rowsTarget = round.polledAt + 1
	}
	// Each answer pulls a clock that stands still back from the target.
	g.target, g.rowsTarget, g.copying = min(g.target, round.now+1), min(max(g.target, g.rowsTarget), round.now+1), round.copying
	if round.copying {
		g.rowsDone = false
	} else if round.polled && round.proof != scan.Inconclusive {
		g.rowsDone = round.polledAt >= g.rowsTarget || (round.sawEverything && round.polledAt >= g.target)
	}
	return g.rowsDone && !round.awaitsDepartures && round.deletesReached >= min(g.target, round.now)
}
