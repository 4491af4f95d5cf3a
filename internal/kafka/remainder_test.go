package kafka

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Each owner does some of what it is given, and the next knows only the commit.
func TestEachRecordIsDoneOnceOverAChainOfCommits(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var log []int64
		for offset := int64(0); len(log) < 100; offset += 1 + random.Int64N(2)*random.Int64N(1000) { // compacted
			log = append(log, offset)
		}
		done, notes := map[int64]int{}, map[int64]string{}
		var offset int64
		var metadata string
		for len(done) < len(log) {
			rest, size := parseRemainder(metadata, offset), 1+random.IntN(60)
			var open []openRecord
			var next int64
			for _, at := range log {
				if at < offset || rest != nil && rest.isDone(at) || size == 0 {
					continue
				}
				require.Equal(t, notes[at], rest.note(at), "seed %d", seed)
				if size, next = size-1, at+1; random.IntN(2) == 0 {
					done[at]++
					require.Equal(t, 1, done[at], "seed %d", seed)
					continue
				}
				notes[at] = []string{"", "", "\x00\xffnote"}[random.IntN(3)]
				open = append(open, openRecord{at, notes[at]})
			}
			require.NotZero(t, next, "seed %d: a record is lost", seed)
			metadata = ""
			if rest, offset = rest.after(next, open); rest != nil {
				metadata, _ = rest.metadata(offset)
			}
		}
	}
}

func everyOtherAtRandom(records int64) *remainder {
	random, r := rand.New(rand.NewPCG(1, 0)), &remainder{end: records}
	for offset := range records {
		if offset == 0 || random.IntN(2) == 0 {
			r.open = append(r.open, openRecord{offset: offset})
		}
	}
	return r
}

func TestMetadataThatDoesNotFitRepeatsAndNeverSkips(t *testing.T) {
	_, whole := everyOtherAtRandom(10_000).metadata(0)
	assert.True(t, whole)

	large := everyOtherAtRandom(100_000)
	text, whole := large.metadata(0)
	assert.False(t, whole)
	assert.LessOrEqual(t, len(text), maxMetadataBytes)
	stored := parseRemainder(text, 0)
	assert.Greater(t, stored.end, int64(10_000))
	for offset := range large.end {
		require.Equal(t, large.isDone(offset) && offset < stored.end, stored.isDone(offset))
	}
}

func TestStoredMetadataIsReadOnlyIfItIsOursAndForThatOffset(t *testing.T) {
	const stored = "snconnect/1:40:Y2BgYsnLL0llAwA"
	assert.Equal(t, &remainder{[]openRecord{{40, ""}, {43, "note"}}, 50}, parseRemainder(stored, 40))
	assert.Nil(t, parseRemainder(stored, 4), "the offset was reset")
	for _, other := range []string{"", "snconnect-0b5d3c5e-6f0c-4f5e-9d5e-2f1d5c7a9b10", "snconnect/1:40:", "snconnect/1:40:!", stored[:20]} {
		assert.Nil(t, parseRemainder(other, 40), other)
	}
}
