package command

import (
	"errors"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// checkSecretQuoting looks at every file among the arguments, since only the engine knows which of them are pipelines.
func checkSecretQuoting(args []string) error {
	var problems []error
	for _, arg := range args {
		if path := strings.TrimPrefix(arg, "--config="); fileExists(path) {
			problems = append(problems, pipeline.CheckSecretQuoting(path))
		}
	}
	return errors.Join(problems...)
}
