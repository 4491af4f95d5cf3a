package command

import (
	"errors"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/replicate"
)

// lintReplicationFiles does for replication files what the engine's `lint` cannot, and returns the arguments that are left for
// it. It also spares the engine's `run` such a file.
func lintReplicationFiles(args []string) (others []string, err error) {
	if len(args) < 2 || args[1] != "lint" && args[1] != "run" {
		return args, nil
	}
	var problems []error
	others = slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		if !fileExists(arg) || arg == args[0] || !replicate.IsFile(arg) {
			return false
		}
		problem := fmt.Errorf("%[1]s is a replication file, not a pipeline: run it with `%[2]s replicate %[1]s`", arg, productName)
		if args[1] == "lint" {
			_, problem = replicate.Load(arg)
		}
		problems = append(problems, problem)
		return true
	})
	return others, errors.Join(problems...)
}
