// Package yamltext writes other people's text into a pipeline so that it stays text.
//
// The engine pastes variables into a file before parsing it. Text survives that only if its $ is an escape sequence,
// which no YAML library can be asked for.
package yamltext

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	plainWord    = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
	reservedWord = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
)

// Scalar is a string that comes out of the engine's parsing as it went in.
func Scalar(s string) string {
	switch {
	case plainWord.MatchString(s) && !reservedWord.MatchString(s):
		return s
	case strings.Contains(s, "${") || strings.ContainsFunc(s, isUnprintable):
		return Quoted(s)
	}
	return Expression(s)
}

// Expression quotes our own variables and interpolations, which the engine is meant to see.
func Expression(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

// Quoted is a string literal of both YAML and Bloblang in which the engine finds no variable.
func Quoted(s string) string { return strings.ReplaceAll(strconv.Quote(s), "$", `\u0024`) }

// Constant is text as a part of an interpolated field.
func Constant(s string) string {
	if strings.Contains(s, "$") || strings.ContainsFunc(s, isUnprintable) {
		return "${! " + Quoted(s) + " }"
	}
	return s
}

// Comment keeps text on one line, and away from the engine, which pastes variables into comments too.
func Comment(s string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if isUnprintable(r) {
			return '?'
		}
		return r
	}, s), "${", "$ {")
}

func isUnprintable(r rune) bool { return !unicode.IsPrint(r) }
