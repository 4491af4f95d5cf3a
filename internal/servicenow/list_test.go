package servicenow

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestKeysAreStoredValuesInEveryFormOfAField(t *testing.T) {
	in := fake.New(fake.Options{})
	const text = `a+b & c=d, 100% "é" #1`
	caller := in.Insert("sys_user", fake.Row{"name": "Service Desk Agent 7"})
	in.Insert("incident", fake.Row{"short_description": text, "state": "2", "caller_id": caller})
	in.Insert("incident", nil)
	in.HideField("incident", "number")
	client := connect(t, in, Config{})
	for _, labels := range []bool{false, true} {
		page, err := client.List(t.Context(), ListRequest{
			Table: "incident", Query: "short_description=" + text, Limit: 10, DisplayValues: labels, ReferenceLinks: true,
			Keys: []string{"short_description", "state", "caller_id", "closed_by", "number"},
		})
		require.NoError(t, err)
		require.Len(t, page.Rows, 1)
		assert.Equal(t, []string{text, "2", caller, "", ""}, page.Rows[0].Keys)
		assert.True(t, page.Rows[0].Has(3))
		assert.False(t, page.Rows[0].Has(4))
		assert.Equal(t, -1, page.Count)
	}
}

func TestListAllCrossesHiddenPagesAndNeedsTheCount(t *testing.T) {
	in := fake.New(fake.Options{})
	in.Hide("incident", in.Seed("incident", fake.Seeding{Rows: 30})[:25]...)
	client, req := connect(t, in, Config{}), ListRequest{Table: "incident", Query: "ORDERBYnumber", Limit: 4}
	rows, hidden, err := client.ListAll(t.Context(), req)
	require.NoError(t, err)
	assert.Len(t, rows, 5)
	assert.Equal(t, 25, hidden)

	in.Set(func(s *fake.Settings) { s.OmitTotal = true })
	_, _, err = client.ListAll(t.Context(), req)
	assert.ErrorContains(t, err, "X-Total-Count")
}

func TestOneCutAnswerIsNotTakenForACancelledCount(t *testing.T) {
	for cuts, wantCount := range map[int]int{1: 30, 2: -1} {
		synctest.Test(t, func(t *testing.T) {
			in := fake.New(fake.Options{})
			in.Seed("incident", fake.Seeding{Rows: 30})
			client, req := connect(t, in, Config{}), ListRequest{Table: "incident", Limit: 4, Count: true}
			in.SetFaults(fake.Next(cuts, fake.Fault{Kind: fake.CutJSON}))
			page, err := client.ListShrinking(t.Context(), &req, req.Halve)
			require.NoError(t, err)
			assert.Len(t, page.Rows, 4)
			assert.Equal(t, wantCount, page.Count)
			assert.Equal(t, wantCount < 0, page.CountFailed)
		})
	}
}
