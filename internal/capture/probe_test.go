package capture_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestAnIdleTableThatIsMostlyHiddenStaysWithinTheRequestBudget(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		const polls = int(time.Hour / capture.DefaultPollInterval)
		r.table().PageSize = 20
		r.in.Seed(items, fake.Seeding{Rows: 5001, Values: func(i int) fake.Row {
			return fake.Row{"sys_id": strconv.Itoa(10_000 + i), "secret": map[bool]string{true: "yes"}[i != 2500]}
		}})
		r.following()
		r.in.ResetJournal()
		r.wait(time.Hour)
		assert.Less(t, len(r.in.Requests()), polls*3/2)
	})
}

func TestTheOneVisibleRowIsFoundThoughUnorderedPagesShuffle(t *testing.T) {
	for seed := range uint64(10) {
		withRig(t, fake.Options{Seed: seed}, func(r *rig) {
			r.table().PageSize = 20
			r.in.Hide(items, r.seed(300)[1:]...)
			require.NoError(t, r.export())
			r.requireEachOnce("")
			assert.NotContains(t, r.log.text(), "ACLs hide them all")
		})
	}
}

func TestAnEmptyTableReadsItsDictionaryOnce(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.filter("kind=a")
		r.following()
		r.in.ResetJournal()
		r.wait(time.Minute)
		require.NotEmpty(t, r.in.Requests())
		for _, req := range r.in.Requests() {
			assert.Equal(t, items, req.Table)
		}
	})
}
