package apply_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// rig is a Writer for the toy, on virtual time.
type rig struct {
	*testing.T
	*toy
	writer  *apply.Writer[string]
	settled []apply.Settlement
}

func withToy(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		address, err := servicenow.ParseURL(fake.URL)
		require.NoError(t, err)
		// The client only lends its slots and its retry policy.
		client, err := servicenow.New(servicenow.Config{
			URL: address, MaxConcurrent: 2, Transport: fake.New(fake.Options{Bare: true}).Transport(),
			Auth: servicenow.Auth{Type: servicenow.AuthBasic, Username: fake.Username, Secrets: servicenow.Secrets{Password: fake.Password}},
		})
		require.NoError(t, err)
		defer client.Close()
		r := &rig{T: t, toy: &toy{}}
		r.writer = apply.New(client, r.toy, apply.DefaultPolicy, r, r)
		defer r.writer.Close()
		test(r)
	})
}

func (r *rig) Infof(string, ...any)                 {}
func (r *rig) Warnf(string, ...any)                 {}
func (r *rig) Finished(apply.Result, time.Duration) {}
func (r *rig) Load(int, int)                        {}

func (r *rig) Settled(_ string, how apply.Settlement) {
	r.change(func() { r.settled = append(r.settled, how) })
}

// write has no error output.
func (r *rig) write(lines ...string) (outcomes []apply.Outcome) {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.Context(), 12*time.Hour)
	defer cancel()
	results, err := r.writer.Write(ctx, lines, nil)
	require.NoError(r, err)
	for _, result := range results {
		outcomes = append(outcomes, result.Outcome)
	}
	return outcomes
}

// lines returns so many rounds of one line for each key.
func lines(keys, rounds int) (all []string) {
	for i := range keys * rounds {
		all = append(all, fmt.Sprintf("%d:%d", i%keys, i/keys))
	}
	return all
}

func created(n int) []apply.Outcome { return slices.Repeat([]apply.Outcome{apply.Created}, n) }

func TestKeysShareCallsAndEachKeepsItsOrder(t *testing.T) {
	withToy(t, func(r *rig) {
		r.loseAnswers = 1
		assert.Equal(r, created(200), r.write(lines(40, 5)...))
		texts := map[string]string{}
		for _, line := range r.log {
			key, text, _ := strings.Cut(line, ":")
			texts[key] += text
		}
		for key := range 40 {
			assert.Equal(r, "01234", texts[fmt.Sprint(key)])
		}
		assert.Less(r, len(r.calls), 50)
		for _, call := range r.calls {
			keys := map[string]bool{}
			for _, line := range call {
				keys[strings.Split(line, ":")[0]] = true
			}
			assert.Len(r, keys, len(call), "two for one key in %v", call)
		}
	})
}

func TestMessagesThatTrickleInToIdleSlotsNeedOneRoundOfCalls(t *testing.T) {
	withToy(t, func(r *rig) {
		var writing sync.WaitGroup
		for _, line := range lines(40, 1) {
			writing.Go(func() { assert.Equal(r, created(1), r.write(line)) })
			time.Sleep(300 * time.Microsecond)
		}
		writing.Wait()
		assert.Len(r, r.calls, 2)
	})
}

func TestLostAnswerIsSettledAndNotRepeated(t *testing.T) {
	withToy(t, func(r *rig) {
		r.loseAnswers = 1
		assert.Equal(r, created(2), r.write("a:1", "b:1"))
		assert.ElementsMatch(r, []string{"a:1", "b:1"}, r.log)
		assert.Equal(r, []apply.Settlement{apply.SettledFound, apply.SettledFound}, r.settled)
	})
}

func TestFailureInsideASuccessStopsOnlyItsKey(t *testing.T) {
	withToy(t, func(r *rig) {
		want := []apply.Outcome{apply.Rejected, apply.Created, apply.Skipped, apply.Rejected}
		assert.Equal(r, want, r.write("a:", "b:1", "a:2", "keyless"))
		assert.Equal(r, []string{"b:1"}, r.log)
		assert.Empty(r, r.settled, "a rejection is no unknown outcome")
	})
}

func TestACarrierCanHandASpoiltCallBack(t *testing.T) {
	withToy(t, func(r *rig) {
		r.allOrNothing = true
		assert.Equal(r, []apply.Outcome{apply.Created, apply.Rejected, apply.Created}, r.write("a:1", "b:", "c:1"))
		assert.ElementsMatch(r, []string{"a:1", "c:1"}, r.log)
		assert.Empty(r, r.settled, "a request that did not run is no unknown outcome")
	})
}

var (
	forbidden = &servicenow.Error{Kind: servicenow.KindRefused, Status: http.StatusForbidden, Detail: "ACL Exception", Sent: true}
	broken    = &servicenow.Error{Kind: servicenow.KindServer, Status: http.StatusInternalServerError, Sent: true}
)

func TestOutageHoldsEveryMessage(t *testing.T) {
	for name, begin := range map[string]func(*toy){
		"down":          func(t *toy) { t.down = true },
		"lost role":     func(t *toy) { t.refuse = func(string) *servicenow.Error { return forbidden } },
		"broken writes": func(t *toy) { t.refuse = func(string) *servicenow.Error { return broken } },
	} {
		t.Run(name, func(t *testing.T) {
			withToy(t, func(r *rig) {
				begin(r.toy)
				time.AfterFunc(time.Hour, func() {
					assert.True(r, r.writer.Holding())
					r.change(func() { r.down, r.refuse = false, nil })
				})
				assert.Equal(r, created(30), r.write(lines(30, 1)...))
				assert.ElementsMatch(r, lines(30, 1), r.log)
				assert.Less(r, len(r.calls), 300, "calls in an hour of holding")
				assert.False(r, r.writer.Holding())
			})
		})
	}
}

func TestTheSameAnswerForOneRecordIsItsOwnFault(t *testing.T) {
	for outcome, failure := range map[apply.Outcome]*servicenow.Error{apply.Rejected: forbidden, apply.Unknown: broken} {
		t.Run(string(outcome), func(t *testing.T) {
			withToy(t, func(r *rig) {
				r.refuse = func(line string) *servicenow.Error { return map[string]*servicenow.Error{"0:0": failure}[line] }
				assert.Equal(r, append([]apply.Outcome{outcome}, created(29)...), r.write(lines(30, 1)...))
			})
		})
	}
}
