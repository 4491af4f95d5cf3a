package gather

import (
	"context"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/status"
)

// RejectHeld fails what the pipeline's output with a label is holding, or what all of its outputs are if that is empty. It
// leaves alone those of another pipeline, or another stream, at the same address.
func (p *Pipeline) RejectHeld(ctx context.Context, label string) (rejected int, err error) {
	report, err := p.askProcess(ctx)
	if err != nil {
		return 0, err
	}
	if p.isBare() {
		return p.client.RejectHeld(ctx, label)
	}
	outputs := slices.DeleteFunc(report.Outputs, func(out status.Output) bool { return label != "" && out.Label != label })
	if len(outputs) == 0 {
		return 0, fmt.Errorf("the process at %s has no such output to ServiceNow; `snconnect status` lists those it has", p.client.URL())
	}
	for _, out := range outputs {
		n, err := p.client.RejectHeldOf(ctx, out)
		if rejected += n; err != nil {
			return rejected, err
		}
	}
	return rejected, nil
}
