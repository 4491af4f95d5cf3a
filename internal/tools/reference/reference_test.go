package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPageShowsEachFieldAsItsSpecDeclaresIt(t *testing.T) {
	env := service.NewEmptyEnvironment()
	spec := service.NewConfigSpec().Summary("Keeps things.").Fields(
		service.NewStringField("url").Description("See https://example.com/a[the guide^] and xref:a:b.adoc[interpolation]."),
		service.NewObjectListField("users", service.NewStringField("password").Default("").Secret()).Optional(),
		service.NewStringEnumField("mode", "fast", "safe").Default("safe"),
	)
	require.NoError(t, env.RegisterCache("shelf", spec, nil))
	// GetCacheConfig looks only at the global environment.
	var view *service.ConfigView
	env.WalkCaches(func(_ string, only *service.ConfigView) { view = only })
	c, err := describe(view)
	require.NoError(t, err)

	pages, err := render([]component{c})
	require.NoError(t, err)
	assert.Contains(t, string(pages["README.md"]), "| [`shelf`](cache-shelf.md) | cache | Keeps things. |")
	for _, want := range []string{
		"### `url`\n\nstring · **required**\n\nSee [the guide](https://example.com/a) and interpolation.",
		"### `users`\n\nlist of object · optional",
		"### `users[].password`\n\nstring · default `\"\"` · secret",
		"One of `fast`, `safe`.",
	} {
		assert.Contains(t, string(pages["cache-shelf.md"]), want)
	}
}

func TestCheckFailsUntilPagesAreWrittenAgain(t *testing.T) {
	dir := t.TempDir()
	page := func(text string) []byte { return []byte(generatedMark + text) }
	require.NoError(t, writePages(dir, map[string][]byte{"same.md": page("a"), "changed.md": page("a"), "gone.md": page("a")}))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.md"), []byte("not generated"), 0o600))

	pages := map[string][]byte{"same.md": page("a"), "changed.md": page("b"), "new.md": page("a")}
	require.ErrorContains(t, checkPages(dir, pages), "[changed.md gone.md new.md]")
	require.NoError(t, writePages(dir, pages))
	require.NoError(t, checkPages(dir, pages))
	assert.NoFileExists(t, filepath.Join(dir, "gone.md"))
	assert.FileExists(t, filepath.Join(dir, "notes.md"))
}
