package servicenow

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// BatchPath is the Batch API's path.
const BatchPath = "/api/now/v1/batch"

// BatchAnswer is what became of one request of a batch. With neither a Response nor a Failure, it was unserviced.
type BatchAnswer struct {
	Response *Response
	Failure  *Error
}

// Unserviced reports whether the instance says that it did not run the request.
func (a BatchAnswer) Unserviced() bool { return a.Response == nil && a.Failure == nil }

type batchHeader struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type batchItem struct {
	ID      string        `json:"id"`
	Method  string        `json:"method"`
	URL     string        `json:"url"`
	Headers []batchHeader `json:"headers"`
	Body    []byte        `json:"body,omitempty"`
}

type servicedItem struct {
	ID           string        `json:"id"`
	Status       int           `json:"status_code"`
	Headers      []batchHeader `json:"headers"`
	Body         string        `json:"body"`
	ErrorMessage string        `json:"error_message"`
}

var batchItemHeaders = []batchHeader{{"Accept", "application/json"}, {"Content-Type", "application/json"}}

// SendBatch makes the requests in one call to the Batch API, once, and returns their answers in the same order.
func (c *Client) SendBatch(ctx context.Context, requests []Request) ([]BatchAnswer, error) {
	batch := struct {
		ID    string      `json:"batch_request_id"`
		Items []batchItem `json:"rest_requests"`
	}{ID: rand.Text()}
	for i, req := range requests {
		batch.Items = append(batch.Items, batchItem{strconv.Itoa(i + 1), req.Method, req.Target(), batchItemHeaders, req.Body})
	}
	body, err := json.Marshal(batch)
	if err != nil {
		return nil, err
	}
	began := time.Now()
	resp, err := c.Send(ctx, Request{Method: http.MethodPost, Path: BatchPath, Body: body, items: len(requests)})
	if err != nil {
		return nil, err
	}
	var result struct {
		ID         string         `json:"batch_request_id"`
		Serviced   []servicedItem `json:"serviced_requests"`
		Unserviced []string       `json:"unserviced_requests"`
	}
	if json.Unmarshal(resp.Body, &result) != nil || resp.Status != http.StatusOK || (result.ID != "" && result.ID != batch.ID) {
		return nil, Malformed("it is not the answer to the batch that was sent")
	}

	byID := map[string][]BatchAnswer{}
	for _, item := range result.Serviced {
		byID[item.ID] = append(byID[item.ID], c.batchAnswer(item, began))
	}
	for _, id := range result.Unserviced {
		byID[id] = append(byID[id], BatchAnswer{})
	}
	answers := make([]BatchAnswer, len(requests))
	for i, item := range batch.Items {
		if found := byID[item.ID]; len(found) == 1 {
			answers[i] = found[0]
		} else {
			answers[i].Failure = Malformed("it does not account for this item of the batch exactly once")
		}
	}
	return answers, nil
}

func (c *Client) batchAnswer(item servicedItem, began time.Time) BatchAnswer {
	body, err := base64.StdEncoding.DecodeString(item.Body)
	if item.Status < http.StatusOK || (item.Status < http.StatusMultipleChoices && (err != nil || item.ErrorMessage != "")) {
		return BatchAnswer{Failure: Malformed("its entry for this item of the batch is damaged")}
	}
	resp := &Response{Status: item.Status, Header: http.Header{}, Body: body}
	for _, header := range item.Headers {
		resp.Header.Add(header.Name, header.Value)
	}
	c.spending.answered(resp)
	failure := c.Classify(resp)
	if failure == nil {
		return BatchAnswer{Response: resp}
	}
	if failure.Kind == KindThrottled {
		c.throttle(began, failure.RetryAt)
	}
	return BatchAnswer{Failure: failure}
}

// Timeout is the time allowed for one request.
func (c *Client) Timeout() time.Duration { return c.conf.Timeout }
