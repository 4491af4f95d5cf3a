// Command custom-build is a Benthos binary of your own with the ServiceNow components in it.
package main

import (
	"context"

	"github.com/redpanda-data/benthos/v4/public/service"

	// The engine's own components: files, HTTP, mappings and so on.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure/extended"

	// The servicenow_* components, and nothing else.
	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/output"
)

func main() { service.RunCLI(context.Background()) }
