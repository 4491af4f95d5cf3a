package tableapi

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// deriveID chooses the sys_id of a record that m creates. Instances store these ids, so the recipe must never change:
// a replay across an upgrade would create its records again. It returns "" when nothing identifies the message.
func deriveID(table string, m Message) string {
	switch source := m.Kafka; {
	case m.IdempotencyKey != "":
		return digest("snconnect/id/1/key", table, m.IdempotencyKey)
	case source.Known():
		return digest("snconnect/id/1/kafka", table, source.Topic, source.Partition, source.Offset, source.UnixSeconds, string(m.Body))
	default:
		return ""
	}
}

// fingerprint is the same for a message and its replays.
func fingerprint(m Message) string {
	return digest(m.Table, m.Operation, m.SysID, m.TombstoneID, m.IdempotencyKey,
		m.Kafka.Topic, m.Kafka.Partition, m.Kafka.Offset, string(m.Body))
}

// digest puts each part's length before it, so that no two lists of parts give the same bytes.
func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write([]byte(part))
	}
	return hex.EncodeToString(hash.Sum(nil)[:idLength/2])
}

const idLength = 32

func randomID() string { return digest(rand.Text()) }
