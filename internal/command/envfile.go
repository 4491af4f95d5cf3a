package command

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/userfile"
)

const maxEnvFileBytes = 4 << 20

var envFileFlag = regexp.MustCompile(`^--?(e|env-file)$`)

// loadEnvFiles puts the variables of each --env-file into the environment, and returns the other arguments. The engine
// must not see the flag: its own reader stops without a word at the first space in a value.
func loadEnvFiles(args []string) (others []string, err error) {
	for i := 0; i < len(args); i++ {
		flag, patterns, joined := strings.Cut(args[i], "=")
		switch {
		case args[i] == "--":
			return append(others, args[i:]...), nil
		case !envFileFlag.MatchString(flag), !joined && i+1 == len(args):
			others = append(others, args[i])
			continue
		case !joined:
			i++
			patterns = args[i]
		}
		paths, err := envFilePaths(patterns)
		if err != nil {
			return nil, fmt.Errorf("--env-file %s: %w", patterns, err)
		}
		for _, path := range paths {
			if err := loadEnvFile(path); err != nil {
				return nil, fmt.Errorf("--env-file %s: %w", path, err)
			}
		}
	}
	return others, nil
}

// envFilePaths takes a path or, as the engine's flags do, globs with commas between.
func envFilePaths(patterns string) ([]string, error) {
	if fileExists(patterns) {
		return []string{patterns}, nil
	}
	list := strings.Split(patterns, ",")
	for i := range list {
		list[i] = strings.TrimSpace(list[i])
	}
	return service.Globs(service.OSFS(), list...)
}

func loadEnvFile(path string) error {
	data, err := userfile.Read(path, maxEnvFileBytes)
	if err != nil {
		return err
	}
	variables, err := userfile.Env(data)
	if err != nil {
		return err
	}
	for name, value := range variables {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
