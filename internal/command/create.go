package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
)

// The engine's `create` sets every optional field to an example or a zero, which then takes effect or fails. It marks the
// plain ones, but not the objects of ours that switch a feature on by being there.
var optionalField = regexp.MustCompile(`^( *)(?:\w+:.* # No default \(optional\)|coordination:)$`)

// flagBeforeValue matches those of the engine's global flags that take the next argument as their value.
var flagBeforeValue = regexp.MustCompile(`^--?(?:log\.level|s|set|r|resources|t|templates|c|config)$`)

// isCreate reports whether the command, which is the first argument after the global flags, is `create`.
func isCreate(args []string) bool {
	for i := 1; i < len(args); i++ {
		if flagBeforeValue.MatchString(args[i]) {
			i++
		} else if !strings.HasPrefix(args[i], "-") {
			return args[i] == "create"
		}
	}
	return false
}

// withOptionalFieldsOff runs the engine's `create` and prints its pipeline with the optional fields as comments. The engine
// takes no writer, and prints to whatever os.Stdout is when it starts.
func withOptionalFieldsOff(create func() (int, error)) (int, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return 1, err
	}
	printed := make(chan string)
	go func() {
		text, _ := io.ReadAll(reader) // Our own pipe ends only when it is closed.
		printed <- string(text)
	}()
	stdout := os.Stdout
	os.Stdout = writer
	code, err := create()
	os.Stdout = stdout
	_ = writer.Close()
	if _, printErr := fmt.Print(commentOutOptional(<-printed)); printErr != nil {
		return 1, errors.Join(err, printErr)
	}
	return code, err
}

func commentOutOptional(pipeline string) string {
	lines := strings.Split(pipeline, "\n")
	// Rows keep their order only under a key, so that example is worth keeping where it applies.
	readsRows := strings.Contains(pipeline, "input:\n  servicenow_table:")
	for i := 0; i < len(lines); {
		found := optionalField.FindStringSubmatch(lines[i])
		if found == nil || (readsRows && strings.Contains(lines[i], " key: ${! @servicenow_sys_id }")) {
			i++
			continue
		}
		indent := found[1]
		for first := i; i < len(lines) && (i == first || strings.HasPrefix(lines[i], indent+" ")); i++ {
			lines[i] = indent + "# " + strings.TrimPrefix(lines[i], indent)
		}
	}
	return strings.Join(lines, "\n")
}
