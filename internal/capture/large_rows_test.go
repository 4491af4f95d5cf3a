package capture_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestARowThatCanNeverBeReadIsNamedAndFallsUnderOnBadRow(t *testing.T) {
	for name, value := range map[string]string{"too large": strings.Repeat("x", 2<<20), "not JSON": "a\vb"} {
		for _, bad := range []int{0, 4, 8} {
			t.Run(fmt.Sprint(name, " at ", bad), func(t *testing.T) {
				inBothPhases(t, fake.Options{Settings: fake.Settings{UnescapedControls: true}}, func(r *rig, stamp time.Time) {
					r.limits.MaxResponseBytes = 1 << 20
					ids := r.in.Seed(items, fake.Seeding{Rows: 9, From: stamp, Span: 18 * time.Second, Values: orderedIDs})
					r.in.Update(items, ids[bad], fake.Row{"n": value}, fake.Unstamped())
					err := r.export()
					require.ErrorContains(r.t, err, ids[bad])
					require.ErrorContains(r.t, err, "on_bad_row: skip")
					assert.NotContains(r.t, idsOf(r.take()), ids[bad])

					r.table().SkipBadRows, r.conf.CheckpointKey = true, "skipping"
					run := r.start()
					r.wait(time.Hour)
					assert.ElementsMatch(r.t, slices.Delete(slices.Clone(ids), bad, bad+1), idsOf(r.take()))
					assert.EqualValues(r.t, 1, run.Status()[0].Skipped)
					assert.Regexp(r.t, "(WARN|ERROR) .*"+ids[bad], r.log.text())

					r.in.Update(items, ids[bad], fake.Row{"n": "mended"})
					r.wait(twoPolls)
					assert.Equal(r.t, []string{"update " + ids[bad]}, summary(r.take()))
				})
			})
		}
	}
}

func TestAnOutageOfGarbledAnswersSkipsNoRow(t *testing.T) {
	inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
		r.table().SkipBadRows = true
		r.in.Seed(items, fake.Seeding{Rows: 9, From: stamp})
		ordered := func(req fake.Request) bool { return req.Table == items && strings.Contains(req.Query, "ORDERBY") }
		r.in.SetFaults(fake.When(ordered, fake.Sometimes(1, 1, fake.Fault{Kind: fake.Garbled})))
		run := r.start()
		r.wait(time.Hour)
		r.in.SetFaults(nil)
		r.wait(time.Hour)
		r.requireEachOnce("")
		assert.Zero(r.t, run.Status()[0].Skipped)
	})
}

// countedBody says how much of an answer has been read.
type countedBody struct {
	io.ReadCloser
	read int
	note func(read int)
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.read += n
	b.note(b.read)
	return n, err
}

func TestPagesOfHeavyRowsStaySmall(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Name, r.conf.BackfillParallelism = "u_heavy", 1
		r.in.SeedHeavy("u_heavy", 60, 1_000_000)
		var mu sync.Mutex
		largest, instance := 0, r.transport
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := instance.RoundTrip(req)
			if err == nil {
				resp.Body = &countedBody{ReadCloser: resp.Body, note: func(read int) {
					mu.Lock()
					defer mu.Unlock()
					largest = max(largest, read)
				}}
			}
			return resp, err
		})
		require.NoError(t, r.export())
		r.requireEachOnce("")
		assert.Less(t, largest, 33_000_000)
	})
}

func TestPagesOfLightRowsGrowToThePageSize(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(20_000)
		require.NoError(t, r.export())
		r.requireEachOnce("")
		full := r.served(func(req fake.Request) bool { return req.Rows >= capture.DefaultPageSize })
		assert.GreaterOrEqual(t, len(full), 12)
	})
}

func TestAnAnswerWithMoreRowsThanWereAskedForIsRefused(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().SkipBadRows = true
		r.seed(5)
		flood := `{"result":[` + strings.Repeat("{},", 100_000) + "{}]}"
		var flooded atomic.Bool
		instance := r.transport
		r.transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := instance.RoundTrip(req)
			if err == nil && asksForOldRows(req.URL.Query().Get("sysparm_query")) && !flooded.Swap(true) {
				resp.Body = io.NopCloser(strings.NewReader(flood))
			}
			return resp, err
		})
		run := r.start()
		r.wait(time.Minute)
		require.True(t, flooded.Load())
		r.requireEachOnce("")
		assert.Zero(t, run.Status()[0].Skipped)
	})
}
