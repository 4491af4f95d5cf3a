package verify

import (
	"maps"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheIndexAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	x, want := newIndex(), map[rowID]entry{}
	for n := range int32(10 * chunkEntries) {
		id := idOf(strconv.Itoa(random.IntN(5 * chunkEntries)))
		before, known := want[id]
		got, found := x.find(id)
		require.Equal(t, known, found)
		require.Equal(t, before, got)
		want[id] = entry{mod: n}
		x.set(id, want[id])
	}
	require.Equal(t, want, maps.Collect(x.all()))
}
