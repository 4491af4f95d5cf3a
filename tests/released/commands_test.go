package released

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	// helpFlag matches "   --table ALIAS, -t ALIAS   what it does (default: x)".
	helpFlag    = regexp.MustCompile(`(?m)^   (--\S.*?)  +(?:.*\(default: (.*)\)|.*)$`)
	helpAlias   = regexp.MustCompile(`, (--?[\w.-]+)`)
	helpRepeats = regexp.MustCompile(` \[ .* \]$`)
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	observeKept(t, "commands.txt", observeCommands)
}

func observeCommands(t *testing.T, today facts) {
	// The completions list hidden flags too, but only the help has aliases and defaults.
	var commands []struct {
		Path string
		Args []string
	}
	require.NoError(t, json.Unmarshal([]byte(snconnect(t, nil, "--help-autocomplete")), &commands))

	for _, command := range commands {
		words := strings.Split(command.Path, "_")
		name := strings.Join(words, " ")
		today.add(name, "command")
		for _, arg := range command.Args {
			today.add(name+" "+arg, "flag")
		}
		for _, line := range helpFlag.FindAllStringSubmatch(snconnect(t, nil, append(words[1:], "--help")...), -1) {
			spellings := helpRepeats.ReplaceAllString(line[1], "")
			first, _, _ := strings.Cut(spellings, ",")
			flag, _, takesValue := strings.Cut(first, " ")
			subject := name + " " + flag
			if flag == "--help" {
				continue
			}
			if takesValue {
				today.add(subject, "takes a value")
			}
			for _, alias := range helpAlias.FindAllStringSubmatch(spellings, -1) {
				today.add(subject, "alias %s", alias[1])
			}
			if line[2] != "" {
				today.add(subject, "default %s", line[2])
			}
		}
	}
}
