package attachmentprocessor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status/live"
)

const (
	downloaded      = "downloaded"
	holdLogInterval = 30 * time.Second
)

// watch shows downloads in the status, the metrics and the log. The status lists it among the outputs, so that what shows
// and rejects a held write does the same for a download.
type watch struct {
	holds    apply.Holds
	shown    *live.Output
	leave    func()
	log      *service.Logger
	holdLog  rate.Sometimes
	outcomes *service.MetricCounter

	mu             sync.Mutex // also keeps the gauge's readings in order
	inFlight, held int
	heldGauge      *service.MetricGauge
}

func newWatch(res *service.Resources, client *servicenow.Client) *watch {
	w := &watch{
		log: res.Logger(), holdLog: rate.Sometimes{Interval: holdLogInterval},
		outcomes:  res.Metrics().NewCounter("servicenow_downloads_total", "outcome"),
		heldGauge: res.Metrics().NewGauge("servicenow_downloads_held"),
	}
	w.shown = &live.Output{
		Stream: engine.Stream(res), Label: engine.Name(res), Client: client, Tables: []string{attachmentapi.Table}, Writer: &w.holds,
	}
	w.leave = live.Process.JoinOutput(w.shown)
	w.outcomes.Incr(0, downloaded)
	w.add(0, 0)
	return w
}

// over runs one download.
func (w *watch) over(ctx context.Context, download func(ctx context.Context, held func(error)) error) error {
	counted := 0
	w.add(1, 0)
	err := w.holds.During(ctx, attachmentapi.Table, func(ctx context.Context, held func(error)) error {
		return download(ctx, func(reason error) {
			held(reason)
			w.add(0, 1-counted)
			counted = 1
			w.holdLog.Do(func() { w.log.Warnf("A download is held and will be tried again: %v", reason) })
		})
	})
	w.add(-1, -counted)
	if rejection, rejected := errors.AsType[*apply.Rejection](err); rejected {
		w.outcomes.Incr(1, string(rejection.Class))
		w.shown.Count(apply.Rejected)
	} else if err == nil {
		w.outcomes.Incr(1, downloaded)
		w.shown.Count(downloaded)
	}
	return err
}

func (w *watch) add(inFlight, held int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inFlight, w.held = w.inFlight+inFlight, w.held+held
	w.heldGauge.Set(int64(w.held))
	w.shown.SetInFlight(w.inFlight)
}
