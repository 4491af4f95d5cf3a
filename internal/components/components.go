// Package components registers everything that only the snconnect binary contains: Benthos' own components, and the
// Kafka, cache, metrics and schema components that share their names with Redpanda Connect's.
package components

import (
	// Each import registers its components.
	_ "github.com/redpanda-data/benthos/v4/public/components/io"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	_ "github.com/redpanda-data/benthos/v4/public/components/pure/extended"

	_ "github.com/snconnect/snconnect/internal/components/boltcache"
	_ "github.com/snconnect/snconnect/internal/components/kafka"
	_ "github.com/snconnect/snconnect/internal/components/prometheus"
	_ "github.com/snconnect/snconnect/internal/components/rediscache"
	_ "github.com/snconnect/snconnect/internal/components/redpandacache"
	_ "github.com/snconnect/snconnect/internal/components/schemaregistry"
)
