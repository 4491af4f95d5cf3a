// Package userfile reads small files as people really save them.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns the content of the file at path, and refuses one of more than limit bytes without reading the rest.
// Errors leave the path out: a secret pasted in place of its path must not reach a log.
func Read(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %s", humanize.IBytes(uint64(limit)))
	}
	return data, nil
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return fmt.Errorf("cannot read the file: %w", pathErr.Err)
	}
	return err
}

// Text returns data as UTF-8 without a byte order mark. It converts UTF-16 that has one, as PowerShell writes it.
func Text(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("the content is binary, or UTF-16 without a byte order mark; save it as UTF-8 text")
	}
	return string(text), nil
}
