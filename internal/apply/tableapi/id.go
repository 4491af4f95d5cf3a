package tableapi

import (
	"crypto/rand"

	"github.com/snconnect/snconnect/internal/apply"
)

// deriveID chooses the sys_id of a record that m creates. Instances store these ids, so the recipe must never change:
// a replay across an upgrade would create its records again. It returns "" when nothing identifies the message.
func deriveID(table string, m Message) string {
	switch source := m.Kafka; {
	case m.IdempotencyKey != "":
		return apply.Digest("snconnect/id/1/key", table, m.IdempotencyKey)
	case source.Known():
		return apply.Digest("snconnect/id/1/kafka", table, source.Topic, source.Partition, source.Offset, source.UnixSeconds, string(m.Body))
	default:
		return ""
	}
}

// fingerprint is the same for a message and its replays.
func fingerprint(m Message) string {
	return apply.Digest(m.Table, m.Operation, m.SysID, m.TombstoneID, m.IdempotencyKey,
		m.Kafka.Topic, m.Kafka.Partition, m.Kafka.Offset, string(m.Body))
}

const idLength = 32

func randomID() string { return apply.Digest(rand.Text()) }
