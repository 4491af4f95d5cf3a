package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

var licenseFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|unlicense)`)

// sbom lists the modules that the binary says it was linked from, which leaves out those that only tests use.
func (r release) sbom(info *debug.BuildInfo, binary []byte) ([]byte, error) {
	product := goComponent(cdx.ComponentTypeApplication, info.Main.Path, r.version)
	product.Licenses = &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}}
	product.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(binary))}}

	libraries := []cdx.Component{goComponent(cdx.ComponentTypeLibrary, "stdlib", strings.TrimPrefix(info.GoVersion, "go"))}
	for _, module := range info.Deps {
		library := goComponent(cdx.ComponentTypeLibrary, module.Path, module.Version)
		library.Properties = &[]cdx.Property{{Name: "go:sum", Value: module.Sum}}
		libraries = append(libraries, library)
	}
	var references []string
	for _, library := range libraries {
		references = append(references, library.BOMRef)
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Timestamp: r.date.UTC().Format(time.RFC3339), Component: &product}
	bom.Components, bom.Dependencies = &libraries, &[]cdx.Dependency{{Ref: product.BOMRef, Dependencies: &references}}
	var out bytes.Buffer
	err := cdx.NewBOMEncoder(&out, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bom, cdx.SpecVersion1_6)
	return out.Bytes(), err
}

func goComponent(kind cdx.ComponentType, path, version string) cdx.Component {
	url := "pkg:golang/" + path + "@" + strings.ReplaceAll(version, "+", "%2B")
	return cdx.Component{BOMRef: url, Type: kind, Name: path, Version: version, PackageURL: url}
}

// thirdPartyLicenses gathers the notices that the linked modules ask a binary to carry.
func thirdPartyLicenses(info *debug.BuildInfo) ([]byte, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Path}} {{.Dir}}")
	for _, module := range info.Deps {
		list.Args = append(list.Args, module.Path)
	}
	list.Stderr = os.Stderr
	modules, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, fmt.Errorf("go env: %w", err)
	}
	var out bytes.Buffer
	for line := range strings.Lines("Go " + string(goroot) + string(modules)) {
		name, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		before := out.Len()
		for _, entry := range entries {
			if entry.IsDir() || !licenseFile.MatchString(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(&out, "===== %s: %s =====\n\n%s\n", name, entry.Name(), text)
		}
		if out.Len() == before {
			fmt.Fprintf(os.Stderr, "warning: %s has no licence file to include\n", name)
		}
	}
	return out.Bytes(), nil
}
