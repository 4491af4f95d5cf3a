package copies

import (
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/replicate"
)

// Choice has replications in the file's order.
type Choice struct {
	Compared []*replicate.Replication
	// Inactive are those that would be compared if they were switched on.
	Inactive []*replicate.Replication
}

// Choose takes the replications of the named clusters that one of names fits. Either list may be empty, for all. An inactive
// replication is compared only for a name that fits no active one.
func Choose(file *replicate.File, clusters, names []string) (Choice, error) {
	candidates, err := ofClusters(file, clusters)
	if err != nil {
		return Choice{}, err
	}
	named, insisted := map[*replicate.Replication]bool{}, map[*replicate.Replication]bool{}
	for _, name := range names {
		fitting := slices.DeleteFunc(slices.Clone(candidates), func(r *replicate.Replication) bool { return !fits(r, name) })
		if len(fitting) == 0 {
			return Choice{}, fmt.Errorf("--replication %q fits none%s; give either of a replication's topics, or its whole name", name,
				example(candidates))
		}
		anyActive := slices.ContainsFunc(fitting, func(r *replicate.Replication) bool { return r.Active })
		for _, r := range fitting {
			named[r], insisted[r] = true, insisted[r] || !anyActive
		}
	}
	var choice Choice
	for _, r := range candidates {
		switch {
		case len(names) > 0 && !named[r]:
		case r.Active || insisted[r]:
			choice.Compared = append(choice.Compared, r)
		default:
			choice.Inactive = append(choice.Inactive, r)
		}
	}
	return choice, nil
}

func ofClusters(file *replicate.File, names []string) ([]*replicate.Replication, error) {
	var known []string
	for _, cluster := range file.Clusters {
		known = append(known, cluster.Name)
	}
	isAmong := func(list []string, name string) bool {
		return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(other, name) })
	}
	for _, name := range names {
		if !isAmong(known, name) {
			return nil, fmt.Errorf("--cluster %q is not in the file, which has %s", name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(file.Replications(), func(r *replicate.Replication) bool {
		return len(names) > 0 && !isAmong(names, r.Cluster.Name)
	}), nil
}

func fits(r *replicate.Replication, name string) bool {
	return slices.Contains([]string{r.Name(), r.Source(), r.Destination(), r.Topic, r.ServiceNowTopic, r.HermesTopic}, strings.TrimSpace(name))
}

func example(candidates []*replicate.Replication) string {
	if len(candidates) == 0 {
		return ""
	}
	return fmt.Sprintf(" of the %d, the first of which is %q", len(candidates), candidates[0].Name())
}
