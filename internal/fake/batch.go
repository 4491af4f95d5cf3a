package fake

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxBatchInput  = 5 << 20
	maxBatchOutput = 10 << 20
)

type batchHeader struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type batchItem struct {
	ID             string        `json:"id"`
	Method         string        `json:"method"`
	URL            string        `json:"url"`
	Headers        []batchHeader `json:"headers"`
	Body           []byte        `json:"body"`
	ExcludeHeaders bool          `json:"exclude_response_headers"`
}

type servicedItem struct {
	ID            string        `json:"id"`
	StatusCode    int           `json:"status_code"`
	StatusText    string        `json:"status_text"`
	Headers       []batchHeader `json:"headers"`
	Body          []byte        `json:"body"`
	ExecutionTime int64         `json:"execution_time"`
	RedirectURL   string        `json:"redirect_url,omitempty"`
}

// batchID is text, which ServiceNow's own Python client sends as a number.
type batchID string

func (id *batchID) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '0' {
		*id = batchID(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(id))
}

type batchResult struct {
	ID         string         `json:"batch_request_id"`
	Serviced   []servicedItem `json:"serviced_requests"`
	Unserviced []string       `json:"unserviced_requests"`
}

// batchRun is a batch in progress.
type batchRun struct {
	in       *Instance
	request  *Request
	fault    Fault
	settings *Settings
	started  time.Time
	spent    time.Duration // by the latency model
	delivery FaultKind     // an item's fault that can only befall the whole connection
}

func (in *Instance) batch(ctx context.Context, req *Request, fault Fault, settings *Settings) *answer {
	var body struct {
		ID    batchID     `json:"batch_request_id"`
		Items []batchItem `json:"rest_requests"`
	}
	if json.Unmarshal(req.Body, &body) != nil || body.Items == nil {
		return invalidPayload()
	}
	random := rand.New(rand.NewPCG(in.options.Seed, uint64(req.Seq)))
	if settings.ShuffleBatchRuns {
		shuffle(random, body.Items)
	}
	run := &batchRun{in: in, request: req, fault: fault, settings: settings, started: time.Now()}
	run.spend(ctx, settings.Latency.PerRequest)
	result := batchResult{ID: string(body.ID)}
	for i, item := range body.Items {
		withinLimits := len(item.Body) <= maxBatchInput && (settings.BatchItemLimit == 0 || i < settings.BatchItemLimit)
		if result.Unserviced == nil && withinLimits {
			if serviced, ok := run.serve(ctx, item); ok {
				result.Serviced = append(result.Serviced, serviced)
				continue
			}
		}
		result.Unserviced = append(result.Unserviced, item.ID)
	}
	if settings.ShuffleBatchAnswers {
		shuffle(random, result.Serviced)
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return wholeFault(Fault{Kind: ServerError}, req.origin)
	}
	req.Fault = cmp.Or(req.Fault, run.delivery)
	return jsonAnswer(http.StatusOK, encoded)
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

// spend lets modelled time pass, and reports whether the batch is still within its limit.
// A client that has gone ends the waiting but not the batch, as on a real server.
func (b *batchRun) spend(ctx context.Context, d time.Duration) bool {
	limit := cmp.Or(b.settings.BatchTimeLimit, 30*time.Second)
	b.spent += d
	sleep(ctx, min(b.spent, limit)-time.Since(b.started))
	return b.spent <= limit
}

// serve runs one item, and reports whether it counts as serviced.
func (b *batchRun) serve(ctx context.Context, item batchItem) (servicedItem, bool) {
	target, err := url.Parse(item.URL)
	if err != nil || target.Host != "" {
		target = &url.URL{Path: "/api/"} // which names no resource
	}
	header := http.Header{}
	for _, h := range item.Headers {
		header.Add(h.Name, h.Value)
	}
	req := newRequest(item.Method, target, header, item.Body, b.request.origin)
	req.InBatch = true
	fault, _ := b.in.arrive(req)
	fault.CommitDelay = max(fault.CommitDelay, b.fault.CommitDelay)
	before := b.spent
	inTime := b.spend(ctx, fault.Delay+b.settings.Latency.of(req))
	a := abandoned()
	if inTime || b.settings.BatchCutItemCommits {
		a = withFault(req, fault, func() *answer { return b.in.route(ctx, req, fault, b.settings) })
		b.delivery = cmp.Or(b.delivery, a.delivery)
	}
	b.settings.reword(a)
	b.in.depart(req, a)
	if req.IsRead() {
		inTime = b.spend(ctx, b.settings.Latency.of(req))
	}
	serviced := servicedItem{
		ID: item.ID, StatusCode: a.status, StatusText: http.StatusText(a.status), Body: a.body,
		ExecutionTime: (b.spent - before).Milliseconds(),
	}
	if a.status == http.StatusFound {
		serviced.RedirectURL = a.header.Get("Location")
	}
	if !item.ExcludeHeaders {
		for _, name := range slices.Sorted(maps.Keys(a.header)) {
			serviced.Headers = append(serviced.Headers, batchHeader{name, a.header.Get(name)})
		}
	}
	return serviced, inTime && len(a.body) <= maxBatchOutput
}
