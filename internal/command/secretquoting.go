package command

import (
	"errors"
	"maps"
	"strings"

	"github.com/snconnect/snconnect/internal/pipeline"
)

// checkSecretQuoting looks at every file among the arguments, since only the engine knows which of them are pipelines.
func checkSecretQuoting(args []string) error {
	variables := envFileVariables(args)
	var problems []error
	for _, arg := range args {
		if path := strings.TrimPrefix(arg, "--config="); fileExists(path) {
			problems = append(problems, pipeline.CheckSecretQuoting(path, variables))
		}
	}
	return errors.Join(problems...)
}

// envFileVariables returns the variables that the engine will load from each --env-file.
func envFileVariables(args []string) pipeline.Variables {
	all := pipeline.Variables{}
	for i, arg := range args {
		flag, path, joined := strings.Cut(arg, "=")
		if flag != "-e" && flag != "--env-file" {
			continue
		}
		if !joined && i+1 < len(args) {
			path = args[i+1]
		}
		// A pipe can be read only once, and the engine reports a bad file itself.
		if fileExists(path) {
			variables, _ := pipeline.ReadVariables([]string{path})
			maps.Copy(all, variables)
		}
	}
	return all
}
