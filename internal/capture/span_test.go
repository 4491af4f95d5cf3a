package capture_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestANumericIDFieldIsReadInItsOwnOrder(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.AddColumn(items, fake.Column{Name: "u_serial", Type: "integer"})
		r.in.Seed(items, fake.Seeding{Rows: 120, Values: func(i int) fake.Row { return fake.Row{"u_serial": strconv.Itoa(i + 1)} }})
		r.table().IDField, r.table().PageSize = "u_serial", 7
		require.NoError(t, r.export())
		assert.Len(t, r.take(), 120)
	})
}
