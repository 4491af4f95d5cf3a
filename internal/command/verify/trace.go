package verify

import (
	"fmt"
	"io"
	"strings"

	"github.com/snconnect/snconnect/internal/verify"
)

func printTrace(out io.Writer, r *verify.TraceReport) {
	for _, row := range r.Rows {
		name := printable(row.Asked)
		if row.ID != "" && !strings.EqualFold(row.ID, row.Asked) {
			name += " (" + printable(row.ID) + ")"
		}
		if row.Alias != "" {
			name += " of " + row.Alias
		}
		_, _ = fmt.Fprintf(out, "%s: %s.\n", name, row.Explanation)
		if row.Instance != nil {
			_, _ = fmt.Fprintf(out, "  the instance: %s\n", versionText(*row.Instance))
		}
		for _, record := range row.Records {
			where, what := record.Topic, versionText(record.VersionReport)
			if record.Partition != nil {
				where += fmt.Sprintf(", partition %d", *record.Partition)
			}
			if record.Deleted {
				what = "a delete, " + what
			}
			_, _ = fmt.Fprintf(out, "  %s: %s\n", where, what)
		}
	}
	printRemarks(out, r.Notes, r.Doubts)
}

func versionText(v verify.VersionReport) string {
	text := "no stamp"
	if v.Stamp != nil {
		text = "stamped " + v.Stamp.String()
	}
	if v.ModCount != nil {
		text += fmt.Sprintf(", mod count %d", *v.ModCount)
	}
	return text
}
