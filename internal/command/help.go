package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// tasks orders the help. A command that none names goes under the last.
var tasks = []struct{ title, commands string }{
	{"Try it, with no instance", "demo fake"},
	{"Start on your instance", "tables init preview check run replicate"},
	{"Watch and steer a running pipeline", "status resend pause resume"},
	{"Compare and repair", "verify checkpoint"},
	{"Write and test pipelines", "migrate create lint echo test list blobl template"},
	{"More", "streams"},
}

// plainerUsages replace the engine's own.
var plainerUsages = map[string]string{"run": "Run a pipeline", "streams": "Run several pipelines in one process"}

// commandsByTask stands in for the library's categories, which it sorts by name and fixes before any hook of ours runs.
func commandsByTask(commands []*cli.Command) string {
	var text strings.Builder
	left := slices.Clone(commands)
	for n, task := range tasks {
		names := strings.Fields(task.commands)
		if n == len(tasks)-1 {
			for _, command := range left {
				names = append(names, command.Name)
			}
		}
		heading := "\n   " + task.title + ":\n"
		for _, name := range names {
			if at := slices.IndexFunc(left, func(c *cli.Command) bool { return c.Name == name }); at >= 0 {
				usage := cmp.Or(plainerUsages[name], left[at].Usage)
				fmt.Fprintf(&text, "%s     %-12s%s\n", heading, strings.Join(left[at].Names(), ", "), usage)
				heading, left = "", slices.Delete(left, at, at+1)
			}
		}
	}
	return strings.TrimSuffix(text.String(), "\n")
}

// withCommandsByTask rewrites the template of the main help.
func withCommandsByTask(template string, app *cli.App) string {
	const list = `{{template "visibleCommandCategoryTemplate" .}}`
	return strings.Replace(template, list, fmt.Sprintf("{{%q}}", commandsByTask(app.VisibleCommands())), 1)
}
