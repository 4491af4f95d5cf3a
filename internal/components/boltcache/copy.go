package boltcache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const copyTries = 20

// Copy writes a file's present state to another path, without taking its lock. A file that does not exist has no copy.
//
// A transaction writes only to free pages, and then commits by changing one of the first two. So a copy is whole if
// those were the same before and after it.
func Copy(from, to string) error {
	source, err := os.Open(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	for range copyTries {
		before, err := commitPages(source)
		if err != nil {
			return err
		}
		if err := writeCopy(source, to); err != nil {
			return err
		}
		after, err := commitPages(source)
		if err != nil || bytes.Equal(before, after) {
			return err
		}
	}
	return fmt.Errorf("%s changed during each of %d tries; try again when it is less busy", from, copyTries)
}

func commitPages(file *os.File) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(file, 0, 2*int64(os.Getpagesize())))
}

func writeCopy(source *os.File, path string) error {
	if _, err := source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	target, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
