package fake

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	// checksumsFile lets a later run tell the files that the fake wrote from those that a person has put there or changed.
	checksumsFile = ".snconnect-fake.sha256"
	maxOwnBytes   = 1 << 20
)

// writeOwnFiles writes all the files into dir, or none if that would replace anything but an earlier run's untouched work.
func writeOwnFiles(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	earlier, _ := userfile.Read(filepath.Join(dir, checksumsFile), maxOwnBytes) // Without it, no file is ours.
	var checksums strings.Builder
	var foreign []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		checksums.WriteString(checksumLine(name, files[name]))
		if !isReplaceable(dir, name, string(earlier)) {
			foreign = append(foreign, name)
		}
	}
	if len(foreign) > 0 {
		return fmt.Errorf("it would replace %s, which the fake did not write or you have changed: "+
			"rename what you want to keep, or give another directory", strings.Join(foreign, ", "))
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, checksumsFile), []byte(checksums.String()), 0o600)
}

func isReplaceable(dir, name, checksums string) bool {
	path := filepath.Join(dir, name)
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return errors.Is(err, fs.ErrNotExist)
	}
	content, err := userfile.Read(path, maxOwnBytes)
	return err == nil && strings.Contains(checksums, checksumLine(name, content))
}

func checksumLine(name string, content []byte) string {
	return fmt.Sprintf("%x  %s\n", sha256.Sum256(content), name)
}
