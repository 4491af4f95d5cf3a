package replicate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

const head = `hermes: {instance: acme, keystore: {path: hermes.p12}}
clusters:
  - name: prod
    seed_brokers: [kafka-1:9092]
    replications:
`

// rig runs a Set on streams that only note what is done to them. It knows each by its local topic.
type rig struct {
	t        *testing.T
	registry *live.Registry
	stop     func()

	mu       sync.Mutex
	events   []string
	streams  map[string]*toyStream // the latest to be started
	open     int
	unusable map[string]bool
	stopTime time.Duration
}

// run works in virtual time, and in a directory of its own.
func run(t *testing.T, text string, test func(*testing.T, *rig)) {
	t.Chdir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, registry: &live.Registry{}, streams: map[string]*toyStream{}, unusable: map[string]bool{"unusable": true}}
		r.write("r.yaml", text)
		file, err := replicate.Load("r.yaml")
		require.NoError(t, err)
		set, err := replicate.Start(file, r, r.registry, r)
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		var watching sync.WaitGroup
		watching.Go(func() { set.Watch(ctx, file) })
		r.stop = sync.OnceFunc(func() { cancel(); watching.Wait(); set.Stop() })
		defer r.stop()
		test(t, r)
		r.stop()
		assert.Zero(t, r.open, "streams that were built and never stopped")
	})
}

func (r *rig) write(path, text string) { require.NoError(r.t, os.WriteFile(path, []byte(text), 0o600)) }

func (r *rig) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *rig) note(event string) { r.with(func() { r.events = append(r.events, event) }) }

// after lets time pass, and returns what has happened since the last call, in order for each topic.
func (r *rig) after(d time.Duration) (events []string) {
	time.Sleep(d)
	synctest.Wait()
	r.with(func() { events, r.events = r.events, nil })
	slices.SortStableFunc(events, func(a, b string) int { return strings.Compare(strings.Fields(a)[0], strings.Fields(b)[0]) })
	return events
}

func (r *rig) save(text string) []string {
	r.write("r.yaml", text)
	return r.after(2 * time.Second)
}

func (r *rig) refusals() (messages string) {
	for _, failure := range r.registry.Report(r.t.Context()).Failures {
		messages += failure.Message
	}
	return messages
}

func (r *rig) shown(topic string) status.Replication {
	all := r.registry.Replications()
	return all[slices.IndexFunc(all, func(shown status.Replication) bool { return shown.Topic == topic })]
}

func (r *rig) Infof(string, ...any)  {}
func (r *rig) Warnf(string, ...any)  {}
func (r *rig) Errorf(string, ...any) {}
func (r *rig) Forget(string)         {}

func (r *rig) Build(replication *replicate.Replication, shown *live.Replication) (replicate.Stream, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unusable[replication.Topic] {
		return nil, errors.New("cannot be built")
	}
	r.open++
	return &toyStream{rig: r, topic: replication.Topic, shown: shown, failed: make(chan error, 1)}, nil
}

type toyStream struct {
	rig     *rig
	topic   string
	shown   *live.Replication
	failed  chan error
	started bool
}

func (s *toyStream) Failed() <-chan error { return s.failed }

func (s *toyStream) LocalClusterID() string { return "cloned" }

func (s *toyStream) Start() {
	s.rig.with(func() { s.started, s.rig.streams[s.topic] = true, s })
	s.rig.note(s.topic + " starts")
}

func (s *toyStream) Stop(within time.Duration) {
	var takes time.Duration
	s.rig.with(func() { s.rig.open, takes = s.rig.open-1, min(s.rig.stopTime, within) })
	if s.started {
		time.Sleep(takes)
		s.rig.note(s.topic + " stops")
	}
}

func to(topic string, more ...string) string { return entry("to", topic, topic, more...) }

func TestASaveTouchesOnlyWhatDiffers(t *testing.T) {
	others := secondCluster + to("e") + to("f", "active: false")
	run(t, head+to("a")+to("b")+to("c")+to("d", "active: false")+others, func(t *testing.T, r *rig) {
		assert.Equal(t, []string{"a starts", "b starts", "c starts", "e starts"}, r.after(time.Minute))
		assert.Len(t, r.registry.Replications(), 6)

		edit := "# Moved.\n" + head + to("d") + to("b", "compression: gzip") + to("a") + to("g")
		assert.Equal(t, []string{"b stops", "b starts", "c stops", "d starts", "g starts"}, r.save(edit+others))
		assert.Len(t, r.registry.Replications(), 6)

		assert.Equal(t, []string{"e stops"}, r.save(edit+strings.Replace(others, "    replications", "    active: false\n    replications", 1)))
		assert.Equal(t, status.StateInactive, r.shown("e").State)
		assert.Equal(t, []string{"e starts"}, r.save(edit+others))
		assert.Equal(t, []string{"e stops", "e starts"}, r.save(edit+strings.Replace(others, "kafka-2", "kafka-3", 1)))
	})
}

func TestABadSaveChangesNothingAndShowsUntilItIsMended(t *testing.T) {
	good := head + to("a") + to("b")
	run(t, good, func(t *testing.T, r *rig) {
		r.after(time.Minute)
		for want, text := range map[string]string{
			"the file is empty": "",
			"line 6: unusable [prod] -> unusable [SN]: cannot be built": head + to("unusable") + to("a", "compression: gzip") + to("c"),
			"line 6: servicenow_topic is missing":                       head + "      - {direction: to_servicenow, topic: a}\n",
		} {
			assert.Empty(t, r.save(text))
			assert.Contains(t, r.refusals(), want)
		}
		require.NoError(t, os.Remove("r.yaml"))
		assert.Empty(t, r.after(time.Minute))
		assert.Contains(t, r.refusals(), "no such file")
		assert.Empty(t, r.save(good))
		assert.Empty(t, r.refusals())
	})
}

func TestAFileIsNotTakenWhileItIsBeingWritten(t *testing.T) {
	whole := head + to("a") + "      - direction: to_servicenow\n        topic: b\n        servicenow_topic: long-name\n"
	run(t, whole, func(t *testing.T, r *rig) {
		r.after(time.Minute)
		for end := range len(whole) + 1 {
			r.write("r.yaml", whole[:end])
			pause := 900 * time.Millisecond
			if end > 0 && whole[end-1] != '\n' && whole[end-1] != ' ' {
				pause = 3 * time.Second
			}
			if end == 0 || whole[end-1] == '\n' || end > len(whole)-10 {
				require.Empty(t, r.after(pause), whole[:end])
				require.Empty(t, r.refusals())
			}
		}
		r.write("r.yaml", strings.TrimSpace(head+to("a")))
		assert.Equal(t, []string{"b stops"}, r.after(5*time.Second), "a last line needs no end")
	})
}

func TestAFailedReplicationIsTriedAgainAlone(t *testing.T) {
	run(t, head+to("a")+to("b")+to("unusable"), func(t *testing.T, r *rig) {
		r.after(time.Second)
		assert.Equal(t, "cannot be built", r.shown("unusable").Error)
		assert.Equal(t, []string{"b stops", "b starts"}, r.save(head+to("a")+to("b", "compression: gzip")+to("unusable", "compression: gzip")),
			"what was broken before does not get an edit refused")

		r.streams["a"].failed <- errors.New("refused")
		assert.Equal(t, []string{"a stops"}, r.after(time.Second))
		first := r.shown("a")
		assert.Equal(t, []string{status.StateFailed, "refused"}, []string{first.State, first.Error})
		assert.Equal(t, []string{"a starts"}, r.after(2*time.Second))
		r.streams["a"].failed <- errors.New("refused")
		assert.Equal(t, []string{"a stops"}, r.after(3*time.Second), "the second wait is longer")
		assert.Equal(t, first.ErrorSince, r.shown("a").ErrorSince)

		r.with(func() { clear(r.unusable) })
		assert.Equal(t, []string{"a starts", "unusable starts"}, r.after(2*time.Minute))
		assert.Empty(t, r.shown("a").Error+r.shown("unusable").Error)
	})
}

func TestASlowStopHoldsUpOnlyItsOwnSuccessor(t *testing.T) {
	run(t, head+to("a"), func(t *testing.T, r *rig) {
		r.after(time.Second)
		r.with(func() { r.stopTime = time.Hour })
		assert.Equal(t, []string{"b starts"}, r.save(head+to("a", "compression: gzip")+to("b")))
		assert.Equal(t, []string{"c starts"}, r.save(head+to("a", "compression: none")+to("b")+to("c")))
		assert.Equal(t, []string{"a stops", "a starts"}, r.after(20*time.Second), "the version in between is never started")

		r.streams["b"].shown.Observe(live.Observation{State: status.StateStalled, Side: status.SideDestination, Error: "held"})
		r.save(head + to("a", "compression: none") + to("c"))
		assert.Equal(t, []string{"b stops"}, r.after(3*time.Second), "writes that are held are not waited for")
	})
}

func TestARenewalRestartsOnlyThoseThatUseTheFile(t *testing.T) {
	local := strings.Replace(secondCluster, "    replications", "    tls: {client_certs: [{cert_file: cert.pem, key_file: key.pem}]}\n    replications", 1)
	text := head + to("a") + to("own", "keystore: {path: own.p12, password_file: password}") + local + to("b") + to("off", "active: false")
	run(t, text, func(t *testing.T, r *rig) {
		r.after(time.Minute)
		renew := func(path string) []string {
			r.write(path, fmt.Sprint(time.Now()))
			return r.after(2 * time.Second)
		}
		assert.Equal(t, []string{"a stops", "a starts", "b stops", "b starts"}, renew("hermes.p12"))
		assert.Equal(t, []string{"b stops", "b starts"}, renew("key.pem"))

		assert.Empty(t, r.save("# One line more.\n"+text))
		r.save("half: [\n")
		r.with(func() { r.unusable["own"] = true })
		assert.Empty(t, renew("own.p12"))
		assert.Contains(t, r.refusals(), "line 8: own [prod] -> own [SN]: cannot be built")
		r.with(func() { clear(r.unusable) })
		assert.Equal(t, []string{"own stops", "own starts"}, append(renew("password"), r.after(5*time.Second)...), "even while an edit is refused")
		assert.NotContains(t, r.refusals(), "cannot be built")
	})
}

func TestARefusedEditIsTakenOnceWhatItLackedArrives(t *testing.T) {
	edit := head + to("a") + to("unusable", "keystore: {path: late.p12}", "sasl: [{mechanism: PLAIN, username: u, password_file: late.txt}]")
	for _, written := range []string{"late.p12", "late.txt", "r.yaml"} {
		run(t, head+to("a"), func(t *testing.T, r *rig) {
			r.after(time.Minute)
			assert.Empty(t, r.save(edit))
			require.NoError(t, os.Chtimes("r.yaml", time.Time{}, time.Now())) // The disk's clock may not move during the test.
			assert.Empty(t, r.after(time.Minute))
			r.with(func() { clear(r.unusable) })
			r.write(written, edit)
			assert.Equal(t, []string{"unusable starts"}, r.after(2*time.Second), written)
		})
	}
}

func TestOneThatIsRemovedAndPutBackWaitsForItsOldStream(t *testing.T) {
	run(t, head+to("a")+to("b"), func(t *testing.T, r *rig) {
		r.after(time.Second)
		r.with(func() { r.stopTime = time.Hour })
		assert.Empty(t, r.save(head+to("a")))
		assert.Empty(t, r.save(head+to("a")+to("b")))
		assert.Equal(t, []string{"b stops", "b starts"}, r.after(20*time.Second))
	})
}

func TestClustersThatTheLoopGuardTakesForOneAreNamed(t *testing.T) {
	bothWays := func(topic string) string { return entry("to", topic, "hub") + entry("from", topic, "hub") }
	text := "allow_shared_destinations: true\n" + head + bothWays("a") + secondCluster
	run(t, text+bothWays("a"), func(t *testing.T, r *rig) {
		r.after(time.Second)
		assert.Contains(t, r.refusals(), "line 12: prod and dr both have the Kafka cluster id cloned")
		for _, harmless := range []string{text + bothWays("b"), text + entry("from", "a", "hub")} {
			r.save(harmless)
			assert.Empty(t, r.refusals())
		}
	})
}
