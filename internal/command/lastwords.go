package command

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"
)

// rememberedErrors bounds the memory of a process that logs errors for days.
const rememberedErrors = 64

// The flag package and the engine give these errors no type, and the engine takes no OnUsageError, so only their text tells them.
var (
	// The flag parser has printed these already, above the help.
	flagError = regexp.MustCompile(`^(flag provided but not defined|flag needs an argument|invalid (boolean )?value ".*" for (flag )?-)`)
	// The engine's secret scrubber fails on a value that is not text, and quotes it.
	scrubberError = regexp.MustCompile(`(?s)^((?:echo error|failed to generate sanitised config): )(failed assignment|yaml: cannot decode).*`)
)

// failureReporter words the last line of a failed run. It watches the log, as a slog.Handler, so as not to repeat a
// failure that a component has logged.
type failureReporter struct {
	mu         sync.Mutex
	levelFlag  string
	logIsShown bool
	logged     []string
}

func (r *failureReporter) noteFlags(c *cli.Context) error {
	for _, level := range c.Lineage() {
		r.levelFlag = cmp.Or(r.levelFlag, level.String("log.level"))
	}
	return nil
}

func (r *failureReporter) noteConfig(conf *service.ParsedConfig) error {
	level, _ := conf.FieldString("logger", "level")
	file, _ := conf.FieldString("logger", "file", "path")
	r.logIsShown = file == "" && !slices.Contains([]string{"OFF", "NONE", "FATAL"}, strings.ToUpper(cmp.Or(r.levelFlag, level)))
	return nil
}

// lastWords returns what is left to say, if anything, about the command's error and a component's permanent failure.
func (r *failureReporter) lastWords(commandErr, permanent error) string {
	switch {
	case permanent != nil && r.wasShown(permanent.Error()):
		return productName + " stopped on a failure that retrying cannot mend; the error is in the log above"
	case permanent != nil:
		return permanent.Error()
	case commandErr == nil || flagError.MatchString(commandErr.Error()):
		return ""
	}
	return scrubberError.ReplaceAllString(commandErr.Error(), "${1}YAML does not read one of the secrets as text; put it in single quotes")
}

// wasShown goes by text because the engine hands a tee logger only the formatted line.
func (r *failureReporter) wasShown(failure string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logIsShown && slices.ContainsFunc(r.logged, func(line string) bool { return strings.Contains(line, failure) })
}

func (r *failureReporter) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError
}

func (r *failureReporter) Handle(_ context.Context, record slog.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.logged = append(r.logged[max(0, len(r.logged)+1-rememberedErrors):], record.Message)
	return nil
}

func (r *failureReporter) WithAttrs([]slog.Attr) slog.Handler { return r }

func (r *failureReporter) WithGroup(string) slog.Handler { return r }
