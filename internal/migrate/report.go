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

func (n *notes) lacks(what string) { n.missing = append(n.missing, what) }

// report puts what to do above the pipeline, and the fate of every key below it.
func (m *migration) report(pipeline object) Result {
	slices.SortStableFunc(m.settings, func(a, b *setting) int { return cmp.Or(cmp.Compare(b.fate, a.fate), cmp.Compare(a.key, b.key)) })
	counts, width := map[fate]int{}, 0
	keysByRemedy, remedies := map[string][]string{}, []string{}
	for _, s := range m.settings {
		counts[s.fate]++
		width = min(max(width, len(s.key)), maxKeyColumn)
		if s.fate == flagged {
			if keysByRemedy[s.note] == nil {
				remedies = append(remedies, s.note)
			}
			keysByRemedy[s.note] = append(keysByRemedy[s.note], s.key)
		}
	}
	todos := m.notes.todos
	for _, remedy := range remedies {
		todos = append(todos, strings.Join(keysByRemedy[remedy], ", ")+": "+remedy+".")
	}

	var advice []string
	for _, todo := range todos {
		advice = append(advice, wrap("TO DO  ", todo)...)
	}
	for _, check := range m.notes.checks {
		advice = append(advice, wrap("CHECK  ", check)...)
	}
	totals := fmt.Sprintf("Migrated from %s: %d keys mapped, %d dropped, %d flagged.", m.title, counts[mapped], counts[dropped], counts[flagged])

	fates := []string{"What became of each key:"}
	for _, s := range m.settings {
		verb := map[fate]string{mapped: "mapped to", dropped: "dropped:", flagged: "FLAGGED:"}[s.fate]
		fates = append(fates, fmt.Sprintf("  %-*s  %s %s", width, s.key, verb, s.note))
	}
	return Result{
		Pipeline: paragraphs("# ", []string{totals}, advice, m.env.describe()) + "\n" + pipeline.String() + paragraphs("# ", fates),
		Summary:  paragraphs("", []string{totals}, advice),
		Flagged:  len(todos) > 0,
	}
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
