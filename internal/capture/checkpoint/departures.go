package checkpoint

import "github.com/snconnect/snconnect/internal/servicenow"

// Departures is the progress of finding the rows that are reclassified out of a table.
type Departures struct {
	// Unread is the stamp from which the root table has yet to be read, because it failed. It is 0 while that keeps up.
	Unread servicenow.Stamp `json:"unread,omitempty"`
	// Members is written only by an orderly stop, and removed before anything more is sent.
	Members *Members `json:"members,omitempty"`
}

// Members are the rows that the output may hold.
type Members struct {
	// Hashes has 4 bytes for each id.
	Hashes []byte `json:"hashes,omitempty"`
	// ListedAt is when they were first all known.
	ListedAt servicenow.Stamp `json:"listed_at"`
	// DoubtUntil is the last stamp at which a row that is not among them may have left the table unseen. It is 0 for none,
	// and OpenDoubt until that can be said.
	DoubtUntil servicenow.Stamp `json:"doubt_until,omitempty"`
}

// OpenDoubt is after every stamp: the last second that can be stored.
const OpenDoubt servicenow.Stamp = 253402300799

// From returns the departures of a table that is moved, and that must still find those since a stamp. d may be nil.
func (d *Departures) From(stamp servicenow.Stamp) *Departures {
	if d == nil {
		return nil
	}
	if d.Unread != 0 {
		stamp = min(stamp, d.Unread)
	}
	return &Departures{Unread: stamp, Members: d.Members}
}
