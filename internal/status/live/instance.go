package live

import (
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
)

func instancesOf(clients []*servicenow.Client) []status.Instance {
	instances := []status.Instance{}
	for _, client := range clients {
		if next := (status.Instance{Host: client.Host()}); !slices.Contains(instances, next) {
			instances = append(instances, next)
		}
	}
	return instances
}
