package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/hermesoutput"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_hermes", hermesoutput.Spec(), hermesoutput.New)
}
