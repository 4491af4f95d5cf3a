package output

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/tableoutput"
)

func init() {
	service.MustRegisterBatchOutput("servicenow_table", tableoutput.Spec(), tableoutput.Output.New)
}
