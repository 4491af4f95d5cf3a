package fake_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

type batchReply struct {
	ID       string `json:"batch_request_id"`
	Serviced []struct {
		ID     string
		Status int `json:"status_code"`
		Body   []byte
	} `json:"serviced_requests"`
	Unserviced []string `json:"unserviced_requests"`
}

func batchOfCreates(ids ...string) string {
	var items []string
	for _, id := range ids {
		items = append(items, fmt.Sprintf(`{"id":%q,"method":"POST","url":%q,"body":%q,
			"headers":[{"name":"Accept","value":"application/json"},{"name":"Content-Type","value":"application/json"}]}`,
			id, incidents, base64.StdEncoding.EncodeToString([]byte(`{"sys_id":"`+id+`"}`))))
	}
	return `{"batch_request_id":"b1","rest_requests":[` + strings.Join(items, ",") + `]}`
}

func (c *client) createInBatch(ids ...string) (result batchReply) {
	r := c.do("POST", "/api/now/v1/batch", batchOfCreates(ids...))
	require.Equal(c.t, 200, r.status, r.body)
	require.NoError(c.t, json.Unmarshal([]byte(r.body), &result))
	return result
}

func TestABatchAnswersEachItemAndRollsNothingBack(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{ShuffleBatchAnswers: true}})
	c.Insert("incident", fake.Row{"sys_id": "c"})
	result := c.createInBatch("a", "b", "c", "d", "e", "f")
	order, statuses := "", map[string]int{}
	for _, item := range result.Serviced {
		order, statuses[item.ID] = order+item.ID, item.Status
		assert.Equal(t, item.Status == 201, strings.Contains(string(item.Body), `"sys_id":"`+item.ID+`"`))
	}
	assert.Equal(t, map[string]int{"a": 201, "b": 201, "c": 403, "d": 201, "e": 201, "f": 201}, statuses)
	assert.NotEqual(t, "abcdef", order)
	assert.Equal(t, "b1", result.ID)
	assert.Equal(t, 1, c.Stats().Requests)
	assert.Equal(t, 5, c.Stats().Writes)
}

func TestABatchStopsAfterThirtySeconds(t *testing.T) {
	for cutItemCommits, rows := range map[bool]int{false: 2, true: 3} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, fake.Options{Settings: fake.Settings{
				Latency: fake.Latency{PerRequest: time.Second, PerWrite: 12 * time.Second}, BatchCutItemCommits: cutItemCommits,
			}})
			started := time.Now()
			assert.Equal(t, []string{"c", "d"}, c.createInBatch("a", "b", "c", "d").Unserviced)
			assert.Equal(t, 30*time.Second, time.Since(started))
			assert.Equal(t, rows, c.Count("incident"))
		})
	}
}

func TestAnItemsResetLosesTheWholeBatchAnswer(t *testing.T) {
	c := newClient(t, fake.Options{})
	c.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.Reset, AfterCommit: true})))
	_, err := c.try(c.request("POST", "/api/now/v1/batch", batchOfCreates("a", "b")))
	require.Error(t, err)
	assert.Equal(t, 2, c.Count("incident"))
}
