package apply

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// Message is what every output takes from a message, whatever its API.
type Message struct {
	Body      []byte
	Tombstone bool
	// Key orders messages. It is the output's key field, or else the Kafka key. If it is empty, the Target may have a default.
	Key   string
	Kafka KafkaRecord
	// Err rejects the message unsent.
	Err error
}

// Plan fills in what is the same for every API. fields are the message's other interpolated values.
func (m Message) Plan(table string, write Write, fields ...string) Plan {
	parts := append([]string{m.Key, m.Kafka.Topic, m.Kafka.Partition, m.Kafka.Offset}, fields...)
	body := sha256.Sum256(m.Body) // A file is too large to copy into a string.
	fingerprint := Digest(append(parts, string(body[:]))...)
	plan := Plan{Write: write, Invalid: m.Err, Table: table, Record: fingerprint, Fingerprint: fingerprint, Unique: m.Kafka.Known()}
	if m.Key != "" {
		plan.Keys, plan.Record = []string{m.Key}, m.Key
	}
	return plan
}

// Digest has the form of a sys_id. Each part's length goes before it, so that no two lists of parts give the same bytes.
// Instances store ids that were made with it, so it must never change.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		hash.Write([]byte(part))
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}
