package main

import (
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestArchiveHoldsTheExamplesThatItsDocsLinkTo(t *testing.T) {
	t.Chdir("../../..")
	files, err := readShippedFiles()
	require.NoError(t, err)
	exampleLink, links := regexp.MustCompile(`\]\(((?:\.\./)*examples[^)#]*)`), 0
	for _, page := range files {
		for _, link := range exampleLink.FindAllSubmatch(page.content, -1) {
			links++
			target := path.Join(path.Dir(page.name), string(link[1]))
			shipped := slices.ContainsFunc(files, func(f file) bool { return f.name == target || strings.HasPrefix(f.name, target+"/") })
			assert.True(t, shipped, "%s links to %s", page.name, target)
		}
	}
	require.NotZero(t, links)
}

// The docs have users put their passwords in this file, inside the checkout.
func TestTheEnvFileOfTheDocsStaysOutOfCommitsAndImageBuilds(t *testing.T) {
	for _, list := range []string{".gitignore", ".dockerignore"} {
		patterns, err := os.ReadFile("../../../" + list)
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(strings.Fields(string(patterns)), func(pattern string) bool {
			matched, _ := path.Match(strings.TrimPrefix(pattern, "**/"), "snconnect.env")
			return matched
		}), list)
	}
}
