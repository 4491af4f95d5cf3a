package apply

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// A note tells a message's next owner of requests whose outcome is unknown, so that it looks before it sends. It is stored
// in Kafka, so its layout is fixed. It has one entry for each verb:
//
//	2 bytes  a hash of the table and the keys, since a record may have become several messages
//	1 byte   the verb, plus the flags
//	4 bytes  when the first request was sent, in seconds of the instance's clock, which both owners know
const (
	noteEntryBytes = 7
	noteMayHaveRun = 0x80
	noteCollides   = 0x40
	noteAbandoned  = 0x20
	noteFlags      = noteMayHaveRun | noteCollides | noteAbandoned
)

var errEarlierOwner = errors.New("it was sent before a handover, and its answer was lost")

// Witness is a Write whose process remembers things that bear on an Unconfirmed request, which the next owner will not.
type Witness interface {
	// Mistakable reports whether an earlier message has left the same traces as u would. The next owner is then not told
	// of u, since a repeat is better than a loss.
	Mistakable(u *Unconfirmed) bool
	// Collides reports whether a repeated create is known to collide with the first.
	Collides() bool
}

func noteOwner(plan Plan) uint16 {
	return uint16(crc32.ChecksumIEEE([]byte(plan.Table + "\x00" + strings.Join(plan.Keys, "\x00"))))
}

func writeNote(client *servicenow.Client, plan Plan, unconfirmed [verbs]*Unconfirmed) string {
	witness, isWitness := plan.Write.(Witness)
	var note []byte
	for verb, u := range unconfirmed {
		if u == nil || isWitness && witness.Mistakable(u) {
			continue
		}
		flags := byte(verb)
		if u.MayHaveRun {
			flags |= noteMayHaveRun
		}
		if u.Collides || isWitness && witness.Collides() {
			flags |= noteCollides
		}
		if u.LastEnded.After(time.Now()) {
			flags |= noteAbandoned
		}
		note = append(binary.BigEndian.AppendUint16(note, noteOwner(plan)), flags)
		note = binary.BigEndian.AppendUint32(note, cmp.Or(u.noted, uint32(client.Now().Add(-time.Since(u.FirstSent)).Unix())))
	}
	return string(note)
}

// readNote adds to unconfirmed. When a request ended is not known, so it gets the whole of SettleTime from now, and
// one that was abandoned on the wire the whole of the client's timeout too.
func readNote(client *servicenow.Client, plan Plan, note string, unconfirmed *[verbs]*Unconfirmed) {
	for entry := []byte(note); len(entry) >= noteEntryBytes; entry = entry[noteEntryBytes:] {
		verb, mayHaveRun := Verb(entry[2]&^noteFlags), entry[2]&noteMayHaveRun != 0
		if binary.BigEndian.Uint16(entry) != noteOwner(plan) || verb >= verbs {
			continue
		}
		unconfirmed[verb] = &Unconfirmed{
			LastEnded: time.Now(), MayHaveRun: mayHaveRun, mayBeRunning: mayHaveRun, Collides: entry[2]&noteCollides != 0,
			Cause: errEarlierOwner, noted: binary.BigEndian.Uint32(entry[3:]),
		}
		if entry[2]&noteAbandoned != 0 {
			unconfirmed[verb].LastEnded = time.Now().Add(client.Timeout())
		}
	}
}

// noted returns the requests that came in a note.
func noted(unconfirmed [verbs]*Unconfirmed) []*Unconfirmed {
	return slices.DeleteFunc(unconfirmed[:], func(u *Unconfirmed) bool { return u == nil || u.noted == 0 })
}

// date sets FirstSent from the note, which takes a client that has seen the instance's clock. It allows one second more,
// since two processes' ideas of that differ by up to so much.
func (u *Unconfirmed) date(client *servicenow.Client) {
	u.FirstSent = time.Now().Add(time.Unix(int64(u.noted)-1, 0).Sub(client.Now()))
}
