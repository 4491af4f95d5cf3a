package tableinput

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyADeliveredBatchIsAcknowledged(t *testing.T) {
	acks := 0
	answer := onDelivery(func() { acks++ })
	require.NoError(t, answer(t.Context(), errors.New("the output refused it")))
	require.Zero(t, acks)
	require.NoError(t, answer(t.Context(), nil))
	require.Equal(t, 1, acks)
}
