package tableapi_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestBusinessKeyThatIsNotStoredWholeCreatesNoSecondRecord(t *testing.T) {
	upsert := func(r *rig) apply.Result {
		r.conf.CorrelationFields = []string{"correlation_id"}
		return r.one("upsert", `{"correlation_id":%q}`, strings.Repeat("k", 101))
	}
	run(t, "cut short", func(r *rig) {
		assert.Equal(r, []string{"correlation_id"}, upsert(r).Dropped)
		assert.ErrorContains(r, upsert(r).Err, "fits the column")
		require.NoError(r, r.Restart())
		assert.ErrorContains(r, upsert(r).Err, "holds only 100 characters")
		assert.Equal(r, 1, r.In.Count("incident"))
	})
	run(t, "protected", func(r *rig) {
		r.access(func(a *fake.Access) { a.ProtectedFields = []string{"correlation_id"} })
		upsert(r)
		assert.ErrorContains(r, upsert(r).Err, "let the user write the field")
		assert.Equal(r, 1, r.In.Count("incident"))
	})
	run(t, "the length is not enforced", func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.KeepLongStrings = true })
		assert.Equal(r, []apply.Outcome{apply.Created, apply.Updated}, []apply.Outcome{upsert(r).Outcome, upsert(r).Outcome})
	})
}
