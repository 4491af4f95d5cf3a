package replicate

import (
	"bytes"
	"context"
	"os"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	lookEvery = 250 * time.Millisecond
	// settleTime is how long files must stay as they are to count as saved. Half a file may be a valid one.
	settleTime = time.Second
	// unfinishedTime is added for a file whose last line has no end, in case it was cut in the name of a topic.
	unfinishedTime = 3 * time.Second
)

// Watch applies each save of the file that the set was started with, and each renewal of its certificates, until ctx ends.
func (s *Set) Watch(ctx context.Context, file *File) {
	w := watcher{set: s, first: file, running: file}
	w.edit = notice{set: s, component: status.ReplicationFile, logAs: "The edit is refused, and the replications go on as they were: %v"}
	w.renewal = notice{set: s, component: status.Certificates, logAs: "The changed certificates cannot be used, so the old ones stay: %v"}
	w.clones = notice{set: s, component: status.LocalClusters, logAs: "Records are being skipped: %v"}
	defer w.clones.show(nil)
	defer w.edit.show(nil)
	defer w.renewal.show(nil)
	w.noteFiles(file)

	var seen, handled string
	var since time.Time
	for wait.Sleep(ctx, lookEvery) == nil {
		data, err := w.read()
		if now := w.look(data, err); now != seen {
			seen, since = now, time.Now()
		}
		patience := settleTime
		if len(data) > 0 && !bytes.HasSuffix(bytes.TrimRight(data, "\x00 "), []byte("\n")) {
			patience += unfinishedTime
		}
		if save := seen + w.savedAt(); save != handled && time.Since(since) >= patience {
			handled = save
			w.edit.show(w.reload(data, err))
			w.renewal.show(s.renew(w.running))
		}
		w.clones.show(w.running.FindClones(s.localID))
	}
}

type watcher struct {
	set            *Set
	first, running *File
	// needed are the files of the running version and of the last that could be parsed, which may be waiting for one.
	needed                []string
	edit, renewal, clones notice
}

// read does not ask a pipe a second time, which would have nothing more to say, or never answer.
func (w *watcher) read() ([]byte, error) {
	if info, err := os.Stat(w.running.Path); err == nil && !info.Mode().IsRegular() {
		return w.running.data, nil
	}
	return Read(w.running.Path)
}

// savedAt lets a refused edit be tried again by saving it unchanged, once what it lacked is there.
func (w *watcher) savedAt() string {
	info, err := os.Stat(w.running.Path)
	if err != nil {
		return ""
	}
	return info.ModTime().String()
}

func (w *watcher) look(data []byte, readErr error) string {
	return sumOf(data, readErr) + contentSums{}.of(w.needed)
}

func (w *watcher) noteFiles(latest *File) {
	w.needed = nil
	for _, r := range slices.Concat(w.running.Replications(), latest.Replications()) {
		w.needed = append(w.needed, r.neededFiles()...)
	}
	slices.Sort(w.needed)
	w.needed = slices.Compact(w.needed)
}

func (w *watcher) reload(data []byte, readErr error) error {
	if readErr != nil || bytes.Equal(data, w.running.data) {
		return readErr
	}
	file, err := Parse(w.running.Path, data)
	if err != nil {
		return err
	}
	defer w.noteFiles(file)
	changed, err := w.set.Apply(file)
	if err != nil {
		return err
	}
	w.running = file
	w.set.log.Infof("Applied %s: %d of its replications changed", file.Path, changed)
	if first := w.first; file.Service.Fingerprint() != first.Service.Fingerprint() ||
		file.ShutdownTimeout != first.ShutdownTimeout || file.StatusInterval != first.StatusInterval {
		w.set.log.Warnf("Changes to http, logger, metrics, shutdown_timeout and status_interval take effect at the next start")
	}
	return nil
}

// notice keeps one kind of refusal in the status for as long as it lasts.
type notice struct {
	set              *Set
	component, logAs string
	text             string
	unlist           func()
}

// show takes nil when there is nothing to refuse.
func (n *notice) show(err error) {
	text := ""
	if err != nil {
		text = live.WithoutURLSecrets(err.Error())
	}
	if text == n.text {
		return
	}
	if n.text != "" {
		n.unlist()
	}
	if n.text = text; text != "" {
		n.set.log.Errorf(n.logAs, text)
		n.unlist = n.set.registry.JoinFailure(&status.Failure{Component: n.component, Message: text, Since: time.Now().UTC()})
	}
}
