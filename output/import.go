package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/importoutput"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_import_set", importoutput.Spec(), importoutput.Output.New)
}
