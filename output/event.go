package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/eventoutput"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_event", eventoutput.Spec(), eventoutput.Output.New)
}
