package pipeline

import (
	"errors"
	"io"
	"regexp"
	"sort"
	"strings"

	"gopkg.in/yaml.v3"
)

var parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// parseDocument returns nil for a text without content. Its errors are Problems.
func parseDocument(text string) (*yaml.Node, error) {
	documents, err := parseAll(text)
	switch {
	case err != nil:
		return nil, Problem{lineOfFault(text, err), explainSyntax(err)}
	case len(documents) > 1:
		return nil, Problem{documents[1].Line, "a second YAML document begins here: join it to the first, without the ---"}
	case len(documents) == 0:
		return nil, nil
	}
	return documents[0], nil
}

func parseAll(text string) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return nil, err
		case (Value{document.Content[0]}).Exists():
			documents = append(documents, document.Content[0])
		}
	}
}

// lineOfFault finds the fewest lines that fail in the same way. The parser names no line, or the one before the block that the
// fault is in, which may be the whole list of replications.
func lineOfFault(text string, fault error) int {
	lines := strings.SplitAfter(text, "\n")
	return sort.Search(len(lines), func(count int) bool {
		_, err := parseAll(strings.Join(lines[:count], ""))
		return err != nil && err.Error() == fault.Error()
	})
}

func explainSyntax(err error) string {
	what := parserPrefix.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(what, "unknown anchor") { // The parser quotes it, and it may be a password.
		return "a value that begins with * must name an anchor above it; if it is text, put it in quotes"
	}
	return "this is not valid YAML (" + what + "): check the indentation, brackets and quotes here and just above"
}
