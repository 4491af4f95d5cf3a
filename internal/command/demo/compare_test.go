package demo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestTheCheckFindsEachWayATopicCanDifferFromItsTable(t *testing.T) {
	rows := []fake.Row{{"sys_id": "a", "state": "2"}}
	current := kgo.KeyStringRecord("a", `{"sys_id":"a","state":"2"}`)
	stale := kgo.KeyStringRecord("a", `{"sys_id":"a","state":"1"}`)
	deleted := kgo.KeyStringRecord("b", `{"sys_id":"b"}`)
	tombstone := &kgo.Record{Key: []byte("b")}

	assert.NoError(t, compare(rows, []*kgo.Record{stale, deleted, current, tombstone}))
	assert.ErrorContains(t, compare(rows, []*kgo.Record{current, stale}), `state of row a is "1" in the topic`)
	assert.ErrorContains(t, compare(rows, []*kgo.Record{current, deleted}), "2 live keys")
	assert.ErrorContains(t, compare(rows, []*kgo.Record{deleted}), "row a is not in the topic")
	assert.Equal(t, 1, countRepeats([]*kgo.Record{stale, current, deleted, current}))
}

func TestTheCheckFindsAnAlertThatWasLostOrCreatedTwice(t *testing.T) {
	first, second := fake.Row{"correlation_id": "alert-0"}, fake.Row{"correlation_id": "alert-1"}
	assert.NoError(t, checkCreatedOnce([]fake.Row{first, {}, second}, 2))
	assert.ErrorContains(t, checkCreatedOnce([]fake.Row{first}, 2), "alert-1 became 0")
	assert.ErrorContains(t, checkCreatedOnce([]fake.Row{first, first, second}, 2), "alert-0 became 2")
	assert.ErrorContains(t, checkCreatedOnce([]fake.Row{first, second, {"correlation_id": "alert-misspelt"}}, 2), "3 alerts")
}
