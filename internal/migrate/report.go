package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/yamltext"
)

const (
	commentWidth = 118
	// maxKeyColumn keeps one long key from pushing every note off the screen.
	maxKeyColumn = 48
)

// Result is a translated config.
type Result struct {
	// Pipeline is the file that was made: a pipeline, or a replication file.
	Pipeline string
	// Summary repeats what a person has to read, since the pipeline is usually redirected.
	Summary string
	// Flagged means that a person has to finish the pipeline.
	Flagged bool
}

// notes are what a person is told besides the fate of each key.
type notes struct {
	// todos are like flagged keys, for what no key is to blame for. checks leave the exit code alone.
	todos, checks []string
	// missing is what the config needs before there can be any pipeline.
	missing []string
}

func (n *notes) check(note string) {
	if !slices.Contains(n.checks, note) {
		n.checks = append(n.checks, note)
	}
}

func (n *notes) todo(note string) {
	if !slices.Contains(n.todos, note) {
		n.todos = append(n.todos, note)
	}
}

func (n *notes) lacks(what string) { n.missing = append(n.missing, what) }

// report puts what to do above the document, and the fate of every key below it.
func report(document object, env environment, migrations ...*migration) Result {
	var totals []string
	var fates [][]string
	var todos, checks grouped
	for _, m := range migrations {
		slices.SortStableFunc(m.settings, func(a, b *setting) int { return cmp.Or(cmp.Compare(b.fate, a.fate), cmp.Compare(a.key, b.key)) })
		totals, fates = append(totals, m.totals()), append(fates, m.fates())
		for _, todo := range m.todos() {
			todos.add(m.file, todo)
		}
		for _, check := range m.notes.checks {
			checks.add(m.file, check)
		}
	}
	var advice []string
	for _, todo := range todos.lines() {
		advice = append(advice, wrap("TO DO  ", todo)...)
	}
	for _, check := range checks.lines() {
		advice = append(advice, wrap("CHECK  ", check)...)
	}
	return Result{
		Pipeline: paragraphs("# ", totals, advice, env.describe()) + "\n" + document.String() + paragraphs("# ", fates...),
		Summary:  paragraphs("", totals, advice),
		Flagged:  len(todos.notes) > 0,
	}
}

// grouped says each note once, after all the keys or files that it is about.
type grouped struct {
	notes    []string
	subjects map[string][]string
}

func (g *grouped) add(subject, note string) {
	if g.subjects == nil {
		g.subjects = map[string][]string{}
	}
	if g.subjects[note] == nil {
		g.notes = append(g.notes, note)
	}
	g.subjects[note] = append(g.subjects[note], subject)
}

func (g *grouped) lines() (lines []string) {
	for _, note := range g.notes {
		lines = append(lines, about(strings.Join(g.subjects[note], ", "), note))
	}
	return lines
}

func about(subject, note string) string {
	if subject == "" {
		return note
	}
	return subject + ": " + note
}

func (m *migration) todos() []string {
	var remedies grouped
	for _, s := range m.settings {
		if s.fate == flagged {
			remedies.add(s.key, s.note+".")
		}
	}
	return slices.Concat(m.notes.todos, remedies.lines())
}

func (m *migration) totals() string {
	counts := map[fate]int{}
	for _, s := range m.settings {
		counts[s.fate]++
	}
	return about(m.file, fmt.Sprintf("Migrated from %s: %d keys mapped, %d dropped, %d flagged.",
		m.title, counts[mapped], counts[dropped], counts[flagged]))
}

func (m *migration) fates() []string {
	width := 0
	for _, s := range m.settings {
		width = min(max(width, len(s.key)), maxKeyColumn)
	}
	fates := []string{about(m.file, "What became of each key:")}
	for _, s := range m.settings {
		verb := map[fate]string{mapped: "mapped to", dropped: "dropped:", flagged: "FLAGGED:"}[s.fate]
		fates = append(fates, fmt.Sprintf("  %-*s  %s %s", width, s.key, verb, s.note))
	}
	return fates
}

func paragraphs(lead string, groups ...[]string) string {
	var out strings.Builder
	for _, lines := range groups {
		if out.Len() > 0 && len(lines) > 0 {
			out.WriteString(strings.TrimSpace(lead) + "\n")
		}
		for _, line := range lines {
			out.WriteString(lead + yamltext.Comment(line) + "\n")
		}
	}
	return out.String()
}

// wrap breaks a note into lines that hang under its label.
func wrap(label, note string) (lines []string) {
	line := label
	for word := range strings.FieldsSeq(note) {
		if len(line)+len(word) > commentWidth && len(line) > len(label) {
			lines, line = append(lines, strings.TrimRight(line, " ")), strings.Repeat(" ", len(label))
		}
		line += word + " "
	}
	return append(lines, strings.TrimRight(line, " "))
}
