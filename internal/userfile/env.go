package userfile

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The dotenv libraries each change values that pipelines depend on: they expand $, cut at any #, or drop the quotes
// in gs.dateGenerate('…'). So the grammar is spelt out here.
const (
	envName    = `^[ \t]*(?:export[ \t]+)?([\pL\pN_./:-]+)[ \t]*=`
	envLineEnd = `[ \t]*(?:#.*)?\n`
)

var (
	envBlank = regexp.MustCompile(`^` + envLineEnd)
	// Single quotes end on their line, and are quotes only around a space or a #. Other values have always kept them.
	envQuoted = regexp.MustCompile(envName + `[ \t]*("""(?:"{0,2}[^"])*"""|"(?:\\.|[^"\\])*"|'[^'\n]*[ #][^'\n]*')` + envLineEnd)
	envBare   = regexp.MustCompile(envName + `(.*?)([ \t]+#.*)?\n`)
	// A value such as 'abc or 'a':'b' is taken as it is written.
	envBrokenQuote = regexp.MustCompile(`^(?:"|'[^']* [^']*$)`)
	// In "ticket #42^active=true", what looks like a comment is the rest of a query.
	envCutQuery = regexp.MustCompile(`^[ \t]+#\w+\^`)

	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// Env reads a dotenv file. Nothing is expanded. Errors give a line's number and never its content, which may be secret.
func Env(data []byte) (map[string]string, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	variables := map[string]string{}
	for line, rest := 1, lineBreaks.Replace(text)+"\n"; rest != ""; {
		statement := envBlank.FindString(rest)
		if statement == "" {
			var name, value string
			if statement, name, value, err = firstAssignment(rest); err != nil {
				return nil, fmt.Errorf("line %d %w", line, err)
			}
			variables[name] = value
		}
		line, rest = line+strings.Count(statement, "\n"), rest[len(statement):]
	}
	return variables, nil
}

func firstAssignment(text string) (statement, name, value string, err error) {
	found := envQuoted.FindStringSubmatch(text)
	if found != nil {
		value, err = unquote(found[2])
	} else if found = envBare.FindStringSubmatch(text); found != nil {
		value = strings.Trim(found[2], " \t")
		if envBrokenQuote.MatchString(value) {
			err = errors.New(`has a quote that is not closed, or text after the closing one; put the whole value between """ and """`)
		} else if envCutQuery.MatchString(found[3]) {
			err = errors.New("has a # that would cut a query short; put the value in double quotes, or a space after the # of a comment")
		}
	} else {
		return "", "", "", errors.New("is not NAME=value; begin a comment with #, and put a value of several lines in double quotes")
	}
	if !utf8.ValidString(found[2]) {
		err = errors.New("is not UTF-8; save the file as UTF-8")
	}
	return found[0], found[1], value, err
}

func unquote(quoted string) (string, error) {
	switch {
	case strings.HasPrefix(quoted, `"""`):
		return quoted[3 : len(quoted)-3], nil
	case quoted[0] == '\'':
		return quoted[1 : len(quoted)-1], nil
	}
	value, err := strconv.Unquote(strings.ReplaceAll(quoted, "\n", `\n`))
	if err != nil {
		return "", errors.New(`has a backslash between double quotes that begins no escape; write \\, or put the value between """ and """`)
	}
	return value, nil
}
