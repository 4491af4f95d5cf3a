// Command dist builds the release archives, with an SBOM for each and one list of SHA-256 sums. `make dist` runs it.
package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// shippedFiles match what goes into each archive beside the binary.
// They go by extension, so that an env file or keystore left beside an example stays out.
var shippedFiles = []string{
	"LICENSE", "README.md", "CONTRIBUTING.md", "config/*.yaml", "docs/*.md", "docs/*/*.md",
	"examples/README.md", "examples/*.yaml", "examples/*/*.yaml", "examples/*/*.json", "examples/*/*.go",
}

type release struct {
	version string
	date    time.Time
	ldflags string
	static  bool
}

// file is an archive's entry, or one of the release's own files.
type file struct {
	name       string
	content    []byte
	executable bool
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "dev", "the version in file names and SBOMs")
	flag.StringVar(&r.ldflags, "ldflags", "", "flags for the linker")
	flag.BoolVar(&r.static, "static", true, "build without cgo and local paths; false reuses the packages compiled for tests")
	date := flag.String("date", "", "the time to give every file, in RFC 3339; now if it is anything else")
	dir := flag.String("dir", "dist", "where the files go")
	flag.Parse()
	var err error
	if r.date, err = time.Parse(time.RFC3339, *date); err != nil {
		r.date = time.Now()
	}
	if err := r.write(*dir, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (r release) write(dir string, platforms []string) error {
	if len(platforms) == 0 {
		return errors.New("name at least one platform, such as linux/amd64")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, platform := range platforms {
		files, err := r.pack(platform)
		if err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
		for _, f := range files {
			path := filepath.Join(dir, f.name)
			if err := os.WriteFile(path, f.content, 0o644); err != nil {
				return err
			}
			fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(f.content), f.name)
			fmt.Println(path)
		}
	}
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums.Bytes(), 0o644)
}

// pack returns one platform's archive and SBOM.
func (r release) pack(platform string) ([]file, error) {
	goos, goarch, ok := strings.Cut(platform, "/")
	if !ok {
		return nil, errors.New("a platform is written OS/ARCH, such as linux/amd64")
	}
	binary, err := r.build(goos, goarch)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary.content))
	if err != nil {
		return nil, err
	}
	notices, err := thirdPartyLicenses(info)
	if err != nil {
		return nil, err
	}
	entries, err := readShippedFiles()
	if err != nil {
		return nil, err
	}
	entries = append(entries, binary, file{name: "THIRD_PARTY_LICENSES", content: notices})

	name := strings.Join([]string{"snconnect", strings.ReplaceAll(r.version, "/", "-"), goos, goarch}, "_")
	extension, archiver := ".tar.gz", tarGz
	if goos == "windows" {
		extension, archiver = ".zip", zipped
	}
	archive, err := archiver(name, entries, r.date)
	if err != nil {
		return nil, err
	}
	bom, err := r.sbom(info, binary.content)
	return []file{{name: name + extension, content: archive}, {name: name + ".cdx.json", content: bom}}, err
}

func (r release) build(goos, goarch string) (file, error) {
	dir, err := os.MkdirTemp("", "snconnect-dist-")
	if err != nil {
		return file{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary := file{name: "snconnect", executable: true}
	if goos == "windows" {
		binary.name += ".exe"
	}
	path := filepath.Join(dir, binary.name)
	build := exec.Command("go", "build", fmt.Sprint("-trimpath=", r.static), "-ldflags", r.ldflags, "-o", path, "./cmd/snconnect")
	build.Env, build.Stderr = append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch), os.Stderr
	if r.static {
		build.Env = append(build.Env, "CGO_ENABLED=0")
	}
	if err := build.Run(); err != nil {
		return file{}, fmt.Errorf("go build: %w", err)
	}
	binary.content, err = os.ReadFile(path)
	return binary, err
}

func readShippedFiles() ([]file, error) {
	var files []file
	for _, pattern := range shippedFiles {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			files = append(files, file{name: filepath.ToSlash(path), content: content})
		}
	}
	return files, nil
}
