package attachmentapi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/fake"
)

// TestSimulation sends random uploads and deletes through faults, outages and crashes, and checks the files that are left.
func TestSimulation(t *testing.T) {
	applytest.EachSeed(t, 60, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice)
		s.RunWithCrashes()
		s.check()
	})
}

func TestHandoverSimulation(t *testing.T) {
	applytest.EachSeed(t, 40, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice)
		s.RunWithHandovers()
		s.check()
	})
}

type simulation struct {
	*applytest.Simulation[message]
	rig   *rig
	steps []*applytest.Step[message]
	// want holds "name=content" for each file that should be left, and uploads counts those that should ever be made.
	want    []string
	uploads int
}

func newSimulation(t *testing.T, dice applytest.Dice) *simulation {
	r := newRig(t, fake.Settings{
		NoGzip: true, OmitTotal: dice.Chance(0.5),
		Latency: fake.Latency{PerRequest: time.Millisecond + dice.UpTo(200*time.Millisecond), PerWrite: dice.UpTo(100 * time.Millisecond)},
		Attachments: settings{
			NoHash: dice.Chance(0.4), NoMetadataHeader: dice.Chance(0.3), ScanTakes: dice.UpTo(time.Minute), ScanStamps: dice.Chance(0.5),
			RepeatIgnored: dice.Chance(0.1), Extensions: []string{"txt"},
		},
	})
	s := &simulation{Simulation: applytest.NewSimulation(r.Rig, dice), rig: r}
	s.ErrorOutput, s.Slots = true, 1+dice.IntN(8)
	s.DenyWrites = func(denied bool) {
		r.In.SetAccess(attachmentapi.Table, func(a *fake.Access) { a.WriteDenied = denied })
	}
	for range 60 {
		key := s.IntN(12)
		s.steps = append(s.steps, s.Add(key, s.next(fmt.Sprint("file^"[:4+key%2], key, ".txt"))))
	}
	return s
}

// next makes a message for the name, and applies it to the model. Versions of a file all have one size.
func (s *simulation) next(name string) message {
	switch {
	case s.Chance(0.05):
		return s.rig.file(name+".exe", "refused")
	case s.Chance(0.15):
		s.want = slices.DeleteFunc(s.want, func(file string) bool { return strings.HasPrefix(file, name+"=") })
		return s.rig.removal(name)
	}
	content := fmt.Sprint("version ", s.IntN(3))
	if !slices.Contains(s.want, name+"="+content) {
		s.want, s.uploads = append(s.want, name+"="+content), s.uploads+1
	}
	return s.rig.file(name, content)
}

func (s *simulation) check() {
	for _, step := range s.steps {
		refused := strings.HasSuffix(step.Message.FileName, ".exe")
		require.Equal(s, refused, step.Result.Err != nil, "%s: %v", step.Message.FileName, step.Result.Err)
		require.Equal(s, refused, step.Result.Class == apply.ClassRefused)
	}
	require.ElementsMatch(s, s.want, s.rig.stored())
	if len(s.Crashes) == 0 { // A replay deletes and uploads again.
		writes := slices.DeleteFunc(s.In.Writes("", ""), func(w fake.Write) bool { return w.Operation != "insert" })
		require.Len(s, writes, s.uploads)
	}
}
