package coordination

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"
)

// MaxShards bounds the work of ShardOf, which hashes once per shard.
const MaxShards = 10_000

// ShardOf returns which of count shards reads the table with the given alias. It is rendezvous hashing, so adding a
// shard moves tables only to the new one. Releases must agree on the result, since they run side by side in an upgrade.
func ShardOf(alias string, count int) int {
	winner, best := 0, uint64(0)
	for shard := range count {
		sum := sha256.Sum256([]byte(strconv.Itoa(shard) + "/" + alias))
		if score := binary.BigEndian.Uint64(sum[:]); score > best {
			winner, best = shard, score
		}
	}
	return winner
}
