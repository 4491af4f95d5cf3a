package apply

import (
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// A note tells a message's next owner of requests whose outcome is unknown, so that it looks before it sends. It is stored
// in Kafka, so its layout is fixed. It has one entry for each verb:
//
//	2 bytes  a hash of the table and the keys, since a record may have become several messages
//	1 byte   the verb, plus noteMayHaveRun
//	4 bytes  when the first request was sent, in seconds of the instance's clock, which both owners know
const (
	noteEntryBytes = 7
	noteMayHaveRun = 0x80
)

var errEarlierOwner = errors.New("it was sent before a handover, and its answer was lost")

// Mistakable is a Write that may be unable to tell what its request left from what an earlier message did, except by what
// this process remembers. The next owner is not told of such a request, since a repeat is better than a loss.
type Mistakable interface {
	Mistakable(u *Unconfirmed) bool
}

func noteOwner(plan Plan) uint16 {
	return uint16(crc32.ChecksumIEEE([]byte(plan.Table + "\x00" + strings.Join(plan.Keys, "\x00"))))
}

func writeNote(client *servicenow.Client, plan Plan, unconfirmed [verbs]*Unconfirmed) string {
	var note []byte
	for verb, u := range unconfirmed {
		if write, ok := plan.Write.(Mistakable); u == nil || ok && write.Mistakable(u) {
			continue
		}
		flags := byte(verb)
		if u.MayHaveRun {
			flags |= noteMayHaveRun
		}
		note = append(binary.BigEndian.AppendUint16(note, noteOwner(plan)), flags)
		note = binary.BigEndian.AppendUint32(note, cmp.Or(u.noted, uint32(client.Now().Add(-time.Since(u.FirstSent)).Unix())))
	}
	return string(note)
}

// readNote adds to unconfirmed. When a request ended is not known, so it gets the whole of SettleTime from now.
func readNote(client *servicenow.Client, plan Plan, note string, unconfirmed *[verbs]*Unconfirmed) {
	for entry := []byte(note); len(entry) >= noteEntryBytes; entry = entry[noteEntryBytes:] {
		verb, mayHaveRun := Verb(entry[2]&^noteMayHaveRun), entry[2]&noteMayHaveRun != 0
		if binary.BigEndian.Uint16(entry) != noteOwner(plan) || verb >= verbs {
			continue
		}
		// One second more, since two processes' ideas of the instance's clock differ by up to that.
		sent := binary.BigEndian.Uint32(entry[3:])
		age := client.Now().Sub(time.Unix(int64(sent)-1, 0))
		unconfirmed[verb] = &Unconfirmed{
			FirstSent: time.Now().Add(-age), LastEnded: time.Now(), MayHaveRun: mayHaveRun, mayBeRunning: mayHaveRun,
			Cause: errEarlierOwner, noted: sent,
		}
	}
}
