package verify

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// rowID holds an id in 16 bytes: the usual 32 hex digits themselves, or else a hash. Letter case does not count, as on
// the instance.
type rowID [16]byte

// idTexts remembers the ids that a rowID cannot give back.
type idTexts map[rowID]string

func packID(text string) (id rowID, exact bool) {
	lower := strings.ToLower(text)
	if len(lower) == 2*len(id) {
		if _, err := hex.Decode(id[:], []byte(lower)); err == nil {
			return id, lower == text
		}
	}
	sum := sha256.Sum256([]byte(lower))
	return rowID(sum[:len(id)]), false
}

func idOf(text string) rowID {
	id, _ := packID(text)
	return id
}

// add prefers the spelling that it is given last, which is the instance's.
func (n idTexts) add(text string) rowID {
	id, exact := packID(text)
	if exact {
		delete(n, id)
	} else {
		n[id] = strings.Clone(text)
	}
	return id
}

func (n idTexts) text(id rowID) string {
	if text, odd := n[id]; odd {
		return text
	}
	return hex.EncodeToString(id[:])
}

// maxIDBytes keeps text that is no id out of URLs.
const maxIDBytes = 255

func canQuery(id string) bool { return len(id) <= maxIDBytes && servicenow.CheckValue(id) == nil }

// compare orders ids as their text sorts, byte by byte.
func (n idTexts) compare(a, b rowID) int {
	if len(n) > 0 {
		return strings.Compare(n.text(a), n.text(b))
	}
	return bytes.Compare(a[:], b[:])
}
