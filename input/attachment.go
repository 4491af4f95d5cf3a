package input

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/attachmentprocessor"
)

func init() {
	service.MustRegisterBatchProcessor(attachmentprocessor.Name, attachmentprocessor.Spec(), attachmentprocessor.New)
}
