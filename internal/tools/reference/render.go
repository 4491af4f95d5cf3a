package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"
	"text/template"
)

const generatedMark = "<!-- Generated from the config specs by `make docs`. Do not edit. -->"

//go:embed pages.tmpl
var pageTemplates string

// The fields that the engine supplies are described in AsciiDoc.
var (
	asciidocReference = regexp.MustCompile(`xref:\S+?\[([^\]]*)\]|<<[^,>\n]+,\s*([^>\n]+)>>`)
	asciidocLink      = regexp.MustCompile(`(https?://[^\s\[]+)\[([^\]]*?)\^?\]`)
	asciidocHeading   = regexp.MustCompile(`(?m)^={2,5} `)
	blankLines        = regexp.MustCompile(`\n{3,}`)
)

// render returns each page under its file name.
func render(components []component) (map[string][]byte, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"markdown": markdown,
		"oneLine": func(text string) string {
			return strings.Join(strings.Fields(strings.ReplaceAll(text, "|", `\|`)), " ")
		},
		"trim": func(text string) string { return strings.Trim(text, "\n") },
		"code": code,
	}).Parse(pageTemplates)
	if err != nil {
		return nil, err
	}
	pages := map[string][]byte{}
	add := func(name, layout string, data any) error {
		page := bytes.NewBufferString(generatedMark + "\n")
		err := templates.ExecuteTemplate(page, layout, data)
		pages[name] = append(bytes.TrimSpace(blankLines.ReplaceAll(page.Bytes(), []byte("\n\n"))), '\n')
		return err
	}
	for _, c := range components {
		if err := add(c.Page(), "component", c); err != nil {
			return nil, err
		}
	}
	return pages, add("README.md", "index", components)
}

func markdown(text string) string {
	text = asciidocReference.ReplaceAllString(text, "$1$2")
	text = asciidocLink.ReplaceAllString(text, "[$2]($1)")
	text = asciidocHeading.ReplaceAllStringFunc(text, func(heading string) string { return strings.ReplaceAll(heading, "=", "#") })
	return strings.TrimSpace(text)
}

var jsonEscapes = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

// code shows a value as JSON, which is also YAML.
func code(value json.RawMessage) string {
	text := jsonEscapes.Replace(string(value))
	if strings.Contains(text, "`") {
		return "`` " + text + " ``"
	}
	return "`" + text + "`"
}
