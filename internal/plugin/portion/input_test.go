package portion_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/plugin/portion"
)

// source gives batches of messages, each of which says how many MiB it stands for.
type source struct {
	service.BatchInput
	batches []string
	acks    []error
}

func (s *source) ReadBatch(ctx context.Context) (batch service.MessageBatch, _ service.AckFunc, _ error) {
	if len(s.batches) == 0 {
		<-ctx.Done()
		return nil, nil, ctx.Err()
	}
	for size := range strings.FieldsSeq(s.batches[0]) {
		batch = append(batch, service.NewMessage([]byte(size)))
	}
	s.batches = s.batches[1:]
	return batch, func(_ context.Context, err error) error {
		s.acks = append(s.acks, err)
		return nil
	}, nil
}

func (*source) Close(context.Context) error { return nil }

func bodyOf(msg *service.Message) string {
	body, _ := msg.AsBytes()
	return string(body)
}

func portioned(whole service.BatchInput, after portion.AfterFailure) service.BatchInput {
	res := service.MockResources()
	portion.Announce(res, func(msg *service.Message) int64 {
		size, _ := strconv.ParseInt(bodyOf(msg), 10, 64)
		return size << 20
	})
	return portion.Input(res, whole, after)
}

// next expects a portion, or with "" that none comes.
func next(t *testing.T, in service.BatchInput, want string) (service.MessageBatch, func(error)) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	batch, ack, _ := in.ReadBatch(ctx)
	var got []string
	for _, msg := range batch {
		got = append(got, bodyOf(msg))
	}
	require.Equal(t, want, strings.Join(got, " "))
	return batch, func(err error) { require.NoError(t, ack(t.Context(), err)) }
}

func TestPortionsGoOnInOrderAndWithinTheBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := &source{batches: []string{"10 20 0 30", "30", "500"}}
		in := portioned(from, portion.HandBack)
		_, ack := next(t, in, "10 20 0")
		next(t, in, "")
		ack(nil)
		_, last := next(t, in, "30")
		_, second := next(t, in, "30")
		assert.Empty(t, from.acks)
		last(nil)
		next(t, in, "")
		second(nil)
		next(t, in, "500")
		assert.Equal(t, []error{nil, nil}, from.acks)
	})
}

func TestWithoutAnAnnouncementBatchesStayWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := portion.Input(service.MockResources(), &source{batches: []string{"500 500", "500"}}, portion.GoOn)
		next(t, in, "500 500")
		next(t, in, "500")
	})
}

func TestOnlyWhatFailedComesAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := &source{batches: []string{"30 11 12 31"}}
		in := portioned(service.AutoRetryNacksBatched(from), portion.GoOn)
		defer in.Close(t.Context())
		_, ack := next(t, in, "30")
		ack(nil)
		batch, ack := next(t, in, "11 12")
		ack(service.NewBatchError(batch, errors.New("refused")).Failed(1, errors.New("refused")))
		_, ack = next(t, in, "31")
		ack(nil)
		assert.Empty(t, from.acks)
		_, ack = next(t, in, "12")
		ack(nil)
		assert.Equal(t, []error{nil}, from.acks)
	})
}

func TestNoLaterPortionOvertakesAFailedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := portioned(service.AutoRetryNacksBatched(&source{batches: []string{"30 31 32"}}), portion.HandBack)
		defer in.Close(t.Context())
		_, ack := next(t, in, "30")
		ack(nil)
		_, ack = next(t, in, "31")
		ack(errors.New("refused"))
		_, ack = next(t, in, "31")
		ack(nil)
		_, ack = next(t, in, "32")
		ack(nil)
		next(t, in, "")
	})
}

func TestAStopHandsBackWhatHasNotGoneOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		from := &source{batches: []string{"30 31"}}
		in := portioned(from, portion.HandBack)
		_, ack := next(t, in, "30")
		ack(nil)
		require.NoError(t, in.Close(t.Context()))
		require.Len(t, from.acks, 1)
		left, _ := errors.AsType[*service.BatchError](from.acks[0])
		assert.Equal(t, 1, left.IndexedErrors())
	})
}
