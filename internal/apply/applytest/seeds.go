package applytest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// EachSeed runs a test on virtual time for each of so many seeds, until one fails. SIM_SEEDS sets another number, and SIM_SEED
// picks one. A seed fixes the scenario but not the goroutines' order, so a failure may need -count to show again.
func EachSeed(t *testing.T, seeds int, test func(*testing.T, Dice)) {
	first, count := 1, numberFromEnv(t, "SIM_SEEDS", seeds)
	if seed := numberFromEnv(t, "SIM_SEED", 0); seed != 0 {
		first, count = seed, 1
	}
	for seed := first; seed < first+count && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("SIM_SEED=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, NewDice(uint64(seed))) })
		})
	}
}

func numberFromEnv(t *testing.T, name string, otherwise int) int {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	require.NoError(t, err, name)
	return n
}

// Dice make a scenario's choices. They are for one goroutine.
type Dice struct {
	*rand.Rand
	Seed uint64
}

// NewDice returns dice that fall the same way for the same seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0)), seed} }

// Chance is true with probability p.
func (d Dice) Chance(p float64) bool { return d.Float64() < p }

// UpTo is a duration below limit.
func (d Dice) UpTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }
