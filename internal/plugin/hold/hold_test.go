package hold_test

import (
	"errors"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/plugin/hold"
)

func TestParkedWriteIsResumedOnlyByItsOwnBatch(t *testing.T) {
	var writes hold.Writes[string]
	batch, earlier := service.MessageBatch{service.NewMessage([]byte("a"))}, errors.New("a processor failed")
	batch[0].SetError(earlier)
	twin := batch.Copy()
	require.ErrorIs(t, writes.Park(batch, "first"), service.ErrNotConnected)

	_, held := writes.Resume(twin)
	assert.False(t, held, "an equal batch is another write")
	write, held := writes.Resume(batch)
	assert.Equal(t, []any{"first", true, earlier}, []any{write, held, batch[0].GetError()})

	assert.Equal(t, []string{"first"}, writes.All())
	writes.Release("first")
	assert.Empty(t, writes.All())
}

func TestAnotherOutputDoesNotResumeTheWrite(t *testing.T) {
	var ours, theirs hold.Writes[string]
	batch := service.MessageBatch{service.NewMessage(nil)}
	require.Error(t, ours.Park(batch, "first"))
	_, held := theirs.Resume(batch)
	assert.False(t, held)
	assert.NoError(t, batch[0].GetError())
}
