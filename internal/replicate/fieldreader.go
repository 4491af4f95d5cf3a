package replicate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/xrash/smetrics"

	"github.com/snconnect/snconnect/internal/pipeline"
)

const maxProblemsShown = 20

// fieldReader reads the fields of the file's own format, and collects what is wrong with them.
type fieldReader struct{ problems []pipeline.Problem }

func (f *fieldReader) failf(at pipeline.Value, format string, args ...any) {
	f.failOn(at.Line(), format, args...)
}

func (f *fieldReader) failOn(line int, format string, args ...any) {
	f.problems = append(f.problems, pipeline.Problem{Line: line, What: fmt.Sprintf(format, args...)})
}

// err names a fault once, although each replication of a cluster finds one in the cluster's fields.
func (f *fieldReader) err() error {
	slices.SortFunc(f.problems, func(a, b pipeline.Problem) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.What, b.What)) })
	problems := slices.Compact(f.problems)
	var shown []error
	for _, problem := range problems[:min(len(problems), maxProblemsShown)] {
		shown = append(shown, problem)
	}
	if more := len(problems) - len(shown); more > 0 {
		shown = append(shown, fmt.Errorf("and %d more", more))
	}
	return errors.Join(shown...)
}

// runTogether finds the name in {password:hunter2}, all of which YAML takes for a name.
var runTogether = regexp.MustCompile(`^(\w+)[:= ]`)

// checkNames goes through every level, since the components would take a repeated field, and quote a name that holds a secret.
func (f *fieldReader) checkNames(block pipeline.Value) {
	seen := map[string]bool{}
	for name, value := range block.Fields() {
		if found := runTogether.FindStringSubmatch(name.Text()); found != nil && !value.Exists() {
			f.failf(name, "%.60s needs a colon and a space before its value", found[1])
		} else if seen[name.Text()] {
			f.failf(name, "%.60s is given twice: keep one, or begin the next item of the list with a dash", name.Text())
		}
		seen[name.Text()] = true
		f.checkNames(value)
	}
	for _, item := range block.Items() {
		f.checkNames(item)
	}
}

// hasOnly refuses unknown fields, and reports whether block is a map at all.
func (f *fieldReader) hasOnly(block pipeline.Value, what string, known []string) bool {
	if !block.IsMap() {
		f.failf(block, "%s must be a map of fields, each as name: value", what)
		return false
	}
	for name := range block.Fields() {
		if !slices.Contains(known, name.Text()) {
			f.failf(name, "%s has no field %.60q: %s", what, name.Text(), remedyForUnknown(name.Text(), known))
		}
	}
	return true
}

func remedyForUnknown(name string, known []string) string {
	distance := func(other string) int { return smetrics.WagnerFischer(fmt.Sprintf("%.60s", name), other, 1, 1, 1) }
	if nearest := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) }); distance(nearest) <= 2 {
		return "did you mean " + nearest + "?"
	}
	return "remove it, or check its indentation; docs/replications.md lists the fields"
}

func (f *fieldReader) require(block pipeline.Value, name, remedy string) bool {
	present := block.Field(name).Exists()
	if !present {
		f.failf(block, "%s is missing: %s", name, remedy)
	}
	return present
}

func (f *fieldReader) text(block pipeline.Value, name string) string {
	value := block.Field(name)
	if value.IsList() || value.IsMap() {
		f.failf(value, "%s must be one name or word", name)
	}
	return value.Text()
}

// flag refuses a name with nothing after it, which is what a file that was cut short or an empty variable leaves.
func (f *fieldReader) flag(block pipeline.Value, name string, otherwise bool) bool {
	value := block.Field(name)
	if value == (pipeline.Value{}) {
		return otherwise
	}
	on, isBool := value.Bool()
	if !isBool {
		f.failf(value, "%s must be true or false", name)
	}
	return on
}

func (f *fieldReader) duration(block pipeline.Value, name string, otherwise time.Duration) time.Duration {
	d, err := time.ParseDuration(cmp.Or(f.text(block, name), otherwise.String()))
	if err != nil || d <= 0 {
		f.failf(block.Field(name), "%s must be a duration above zero, such as 30s", name)
	}
	return d
}

func (f *fieldReader) list(block pipeline.Value, name string) []pipeline.Value {
	value := block.Field(name)
	if value.Exists() && !value.IsList() {
		f.failf(value, "%s must be a list: put it between [ and ], or begin each item with a dash", name)
	}
	return value.Items()
}
