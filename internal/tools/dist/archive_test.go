package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The integration tests unpack only the host's archive, which is never this format.
func TestWindowsArchiveKeepsItsFilesUnderOneDirectory(t *testing.T) {
	files := []file{{name: "snconnect.exe", content: []byte("MZ"), executable: true}, {name: "config/a.yaml", content: []byte("input: {}")}}
	data, err := zipped("release", files, time.Now())
	require.NoError(t, err)

	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	require.NoError(t, err)
	for _, f := range files {
		content, err := fs.ReadFile(archive, "release/"+f.name)
		require.NoError(t, err)
		assert.Equal(t, f.content, content)
	}
}
