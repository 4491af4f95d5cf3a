package attachmentapi

import (
	"cmp"
	"path"
	"regexp"
	"strings"
)

// A safe name leaves room, within a file system's 255 bytes, for an id before it.
const safeStemBytes, safeExtensionBytes = 180, 16

var (
	// unsafeInName is all but letters, digits and a little punctuation, so also whatever a shell would read.
	unsafeInName = regexp.MustCompile(`[^\pL\pM\pN._+=@,-]`)
	dots         = regexp.MustCompile(`\.{2,}`)
	deviceName   = regexp.MustCompile(`(?i)^(con|prn|aux|nul|(com|lpt)\pN)(\.|$)`)
)

// SafeName turns a file's name into one path segment that any common file system takes. Different names may give the same one.
func SafeName(name string) string {
	name = unsafeInName.ReplaceAllString(name, "_")
	extension := path.Ext(name)
	if len(extension) > safeExtensionBytes {
		extension = ""
	}
	stem := strings.TrimSuffix(name, extension)
	name = strings.ToValidUTF8(stem[:min(len(stem), safeStemBytes)], "") + extension
	name = cmp.Or(strings.TrimRight(dots.ReplaceAllString(name, "."), "."), "_")
	if deviceName.MatchString(name) || name[0] == '.' || name[0] == '-' {
		return "_" + name
	}
	return name
}
