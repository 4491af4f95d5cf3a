package capture_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func (r *rig) resend(run *running, selection checkpoint.Selection) (id string) {
	r.t.Helper()
	id, err := run.Resend(r.t.Context(), items, selection)
	require.NoError(r.t, err)
	return id
}

func TestAResendSendsExactlyItsSelection(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		start := r.in.Now().Add(-time.Hour)
		ids := r.in.Seed(items, fake.Seeding{Rows: 6, From: start, Span: 6 * time.Minute, Values: func(i int) fake.Row {
			return fake.Row{"kind": []string{"a", "b"}[i%2]}
		}})
		ids = append(ids, r.in.Insert(items, fake.Row{"kind": "b"})) // one that the tail still remembers
		r.table().PageSize = 2
		run, from, all := r.following(), servicenow.StampOf(start), servicenow.Beginning
		for _, c := range []struct {
			selection checkpoint.Selection
			want      []string
		}{
			{checkpoint.Selection{From: all}, ids},
			{checkpoint.Selection{From: from + 60, Cut: from + 180}, ids[1:3]},
			{checkpoint.Selection{From: from + 300}, ids[5:]},
			{checkpoint.Selection{From: all, Query: "kind=a"}, []string{ids[0], ids[2], ids[4]}},
			{checkpoint.Selection{From: all, IDs: ids[4:]}, ids[4:]},
		} {
			r.resend(run, c.selection)
			r.wait(time.Minute)
			events := r.take()
			assert.ElementsMatch(t, c.want, idsOf(events), "%+v", c.selection)
			assert.Empty(t, changesAmong(events))
		}
		_, err := run.Resend(r.t.Context(), "u_unknown", checkpoint.Selection{From: all})
		assert.ErrorIs(t, err, capture.ErrUnknownTable)
	})
}

func TestAResendByIDSendsRowsAndDeletesButNothingForAHiddenRow(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(3)
		run := r.following()
		r.in.Delete(items, ids[0], fake.Unaudited())
		r.in.Hide(items, ids[1])
		r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: ids})
		r.wait(time.Minute)
		assert.ElementsMatch(t, []string{"delete " + ids[0], "read " + ids[2]}, summary(r.take()))
	})
}

func TestAResendLetsChangesByAndCarriesOnAfterARestart(t *testing.T) {
	withRig(t, slowPages(), func(r *rig) {
		r.table().PageSize = 100
		ids := r.seed(4000)
		run := r.start()
		r.wait(time.Hour)
		r.take()

		r.resend(run, checkpoint.Selection{From: servicenow.Beginning})
		r.wait(slowPage)
		inserted := r.in.Insert(items, nil)
		r.wait(twoPolls)
		run.stop()
		before := r.take()
		assert.Equal(t, []string{"insert " + inserted}, summary(changesAmong(before)))
		require.Less(t, len(before), len(ids))

		r.start()
		r.wait(time.Hour)
		old := only(append(before, r.take()...), func(event delivered) bool { return event.ID != inserted })
		assert.Equal(t, slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(idsOf(old))))
	})
}
