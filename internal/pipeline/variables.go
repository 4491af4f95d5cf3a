package pipeline

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// The engine keeps its substitution to itself, so these must follow its syntax: ${NAME:default|function}, and
// ${{NAME}} for the text ${NAME}.
var (
	reference        = regexp.MustCompile(`\$\{([\w.]+)(:(?:\$\{[^}]+\}|[^}])*|\|[[:alnum:]]+)?\}`)
	escapedReference = regexp.MustCompile(`\$\{(\{[\w.]+(?::(?:\$\{[^}]+\}|[^}])*)?\})\}`)
)

func expandVariables(text string) (string, error) {
	var unset []string
	var problems []error
	text = reference.ReplaceAllStringFunc(text, func(whole string) string {
		parts := reference.FindStringSubmatch(whole)
		name, rest, function := parts[1], parts[2], ""
		if bar := strings.LastIndexByte(rest, '|'); bar >= 0 {
			rest, function = rest[:bar], rest[bar+1:]
		}
		value, found := os.LookupEnv(name)
		if fallback, hasDefault := strings.CutPrefix(rest, ":"); hasDefault && value == "" {
			value = fallback
		} else if !found && !slices.Contains(unset, name) {
			unset = append(unset, name)
		}
		if function != "" {
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err != nil || function != "base64decode" {
				problems = append(problems, fmt.Errorf("the variable %s cannot be decoded; the only function is base64decode, and it needs base64", name))
				return ""
			}
			value = string(decoded)
		}
		return strings.ReplaceAll(value, "\n", `\n`)
	})
	if len(unset) > 0 {
		problems = append(problems, fmt.Errorf("it needs environment variables that are not set: %s; export them, or add --env-file FILE", strings.Join(unset, ", ")))
	}
	return escapedReference.ReplaceAllString(text, "$$${1}"), errors.Join(problems...)
}

// lineOfBadVariable is that of the first which expandVariables refuses, or 0.
func lineOfBadVariable(text string) int {
	return 1 + slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool {
		_, err := expandVariables(line)
		return err != nil
	})
}
