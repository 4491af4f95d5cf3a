package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestHiddenClassesAreReportedSinceTheirDeletesAreMissed(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesEvent
		r.in.Define(fake.Table{Name: subItems, Parent: items})
		require.NoError(t, r.export())
		assert.NotContains(t, r.log.text(), "sys_db_object")

		r.in.HideWhere("sys_db_object", func(row *fake.Record) bool { return row.Get("name") == subItems })
		require.NoError(t, r.export())
		assert.Regexp(t, "WARN .*ACLs hide 1 .*sys_db_object", r.log.text())
	})
}

func TestTheClassesAndTheDictionaryAreReadInSmallerPagesWhenTheInstanceCancels(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Define(fake.Table{Name: subItems, Parent: items})
		r.in.Set(func(s *fake.Settings) { s.CancelAbove = 4 })
		r.table().Deletes, r.table().SchemaMode = capture.DeletesEvent, "typed"
		r.seed(1)
		r.following()
		id := r.in.Insert(subItems, nil)
		r.in.Delete(subItems, id)
		r.wait(time.Minute)
		assert.Equal(t, []string{"delete " + id}, summary(r.take()))
	})
}
