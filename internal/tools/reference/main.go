// Command reference writes the component reference from the config specs, or with -check says whether it is stale.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	_ "github.com/snconnect/snconnect/input"
	_ "github.com/snconnect/snconnect/internal/components"
	_ "github.com/snconnect/snconnect/output"
)

func main() {
	dir := flag.String("dir", "docs/reference", "the directory of the pages")
	check := flag.Bool("check", false, "change nothing, and fail if a page is stale")
	flag.Parse()
	if err := run(*dir, *check); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(dir string, check bool) error {
	components, err := ourComponents()
	if err != nil {
		return err
	}
	pages, err := render(components)
	if err != nil {
		return err
	}
	if check {
		return checkPages(dir, pages)
	}
	return writePages(dir, pages)
}

// stalePages returns the names of the pages in dir that differ, are missing, or are generated but no longer wanted.
func stalePages(dir string, pages map[string][]byte) []string {
	names := slices.Collect(maps.Keys(pages))
	entries, _ := os.ReadDir(dir) // a missing directory makes every page stale
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		have, _ := os.ReadFile(filepath.Join(dir, name))
		if want, wanted := pages[name]; wanted {
			return bytes.Equal(have, want)
		}
		return !bytes.HasPrefix(have, []byte(generatedMark))
	})
}

func checkPages(dir string, pages map[string][]byte) error {
	if stale := stalePages(dir, pages); len(stale) > 0 {
		return fmt.Errorf("%s is stale; run `make docs` and commit %v", dir, stale)
	}
	return nil
}

func writePages(dir string, pages map[string][]byte) error {
	errs := []error{os.MkdirAll(dir, 0o755)}
	for _, name := range stalePages(dir, pages) {
		if page, wanted := pages[name]; wanted {
			errs = append(errs, os.WriteFile(filepath.Join(dir, name), page, 0o644))
		} else {
			errs = append(errs, os.Remove(filepath.Join(dir, name)))
		}
	}
	return errors.Join(errs...)
}
