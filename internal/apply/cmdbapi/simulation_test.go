package cmdbapi_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/fake"
)

// inventory is a random stream of servers and their clusters, and what the CMDB must make of it.
type inventory struct {
	*applytest.Simulation[apply.Message]
	rig       *rig
	good, bad []*applytest.Step[apply.Message]
	// versions holds what each CI's comments were sent as, in order, and links each relationship.
	versions map[string][]string
	links    map[string]bool
}

func newInventory(t *testing.T, dice applytest.Dice) *inventory {
	locks := rand.New(rand.NewPCG(dice.Seed, 2))
	r := newRig(t, switches{
		OldFailures: dice.Chance(0.3), Reversed: dice.Chance(0.5), NoHasError: dice.Chance(0.5), NoDeduplication: dice.Chance(0.2),
		AllOrNothing: dice.Chance(0.2), AlwaysPartial: dice.Chance(0.2), FilesFailures: dice.Chance(0.3),
		Refuse: func(fake.Row) string { return map[bool]string{true: "LOCK_TIMEOUT"}[locks.IntN(50) == 0] },
	})
	r.Slots = 1 + dice.IntN(8)
	s := &inventory{Simulation: applytest.NewSimulation(r.Rig, dice), rig: r, versions: map[string][]string{}, links: map[string]bool{}}
	s.ErrorOutput = true
	s.DenyWrites = func(denied bool) {
		r.set(func(s *switches) { s.DeniedAs = map[bool]int{true: http.StatusForbidden}[denied] })
	}
	for range 10 + dice.IntN(50) {
		s.add(dice.IntN(12))
	}
	return s
}

// add keeps each cluster to one partition, since only there do its changes have an order. The last is in both, and never changes.
func (s *inventory) add(n int) {
	key, name := map[bool]string{true: strconv.Itoa(n)}[n%3 == 0], fmt.Sprint("web", n)
	if s.Chance(0.08) {
		s.bad = append(s.bad, s.Add(n, s.Message(key, `{"className":"cmdb_ci_server","values":{"os":"nameless"}}`)))
		return
	}
	body := server(n, fmt.Sprintf(`"comments":%q`, s.version(name, true)))
	if s.Chance(0.7) {
		group := []int{n % 2, 2 + n%2, 4}[s.IntN(3)]
		groupName := fmt.Sprint("cluster", group)
		body = membership(body, cluster(group, s.version(groupName, group < 4 && s.Chance(0.3))))
		s.links[groupName+">"+name] = true
	}
	s.good = append(s.good, s.Add(n, s.Message(key, body)))
}

func (s *inventory) version(name string, isNew bool) string {
	if isNew || s.versions[name] == nil {
		s.versions[name] = append(s.versions[name], strconv.Itoa(len(s.versions[name])))
	}
	return s.versions[name][len(s.versions[name])-1]
}

func (s *inventory) check() {
	for _, step := range s.good {
		require.NoError(s, step.Result.Err)
		require.NotNil(s, s.In.Get(servers, step.Result.SysID), "the reported id")
	}
	for _, step := range s.bad {
		require.ErrorContains(s, step.Result.Err, "MISSING_MATCHING_ATTRIBUTES")
	}
	rows := s.rig.byName("cmdb_ci")
	require.Len(s, rows, len(s.versions))
	for name, versions := range s.versions {
		require.Equal(s, versions[len(versions)-1], rows[name]["comments"], name)
		if len(s.Crashes) == 0 { // After a crash, a batch begins again.
			require.Equal(s, versions, s.rig.history(rows[name]["sys_id"], "comments"), name)
		}
	}
	require.ElementsMatch(s, slices.Collect(maps.Keys(s.links)), s.rig.links())
}

func TestSimulation(t *testing.T) {
	applytest.EachSeed(t, 40, func(t *testing.T, dice applytest.Dice) {
		s := newInventory(t, dice)
		s.RunWithCrashes()
		s.check()
	})
}

func TestHandoverSimulation(t *testing.T) {
	applytest.EachSeed(t, 25, func(t *testing.T, dice applytest.Dice) {
		s := newInventory(t, dice)
		// Only the instance can keep two processes from creating one CI at the same moment.
		s.versions["cluster4"] = []string{"0"}
		s.rig.one(cluster(4, "0"))
		s.Stop()
		s.RunWithHandovers()
		s.check()
	})
}
