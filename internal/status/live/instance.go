package live

import (
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
)

// instancesOf has one for each instance and user, whose clients all share their counts.
func instancesOf(clients []*servicenow.Client) []status.Instance {
	instances := []status.Instance{}
	for _, client := range clients {
		usage := client.Usage()
		if slices.ContainsFunc(instances, func(known status.Instance) bool { return known.Host == usage.Host && known.User == usage.User }) {
			continue
		}
		instances = append(instances, status.Instance{
			Host: usage.Host, User: usage.User, RequestsLastHour: usage.Requests, ThrottledLastHour: usage.Throttled,
			ThrottledUntil: usage.PausedUntil.UTC(), Budget: usage.Budget, Limit: usage.Limit, WaitingForBudget: usage.Waiting,
		})
	}
	return instances
}
