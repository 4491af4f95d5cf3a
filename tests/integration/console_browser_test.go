//go:build integration

package integration

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

const (
	desktopWidth = 1280
	phoneWidth   = 360
)

// browser is a tab of headless Chromium. Elements are named by CSS selectors.
type browser struct {
	t   *testing.T
	ctx context.Context

	mu         sync.Mutex
	requests   []string
	complaints []string
}

// openConsole shows the page at url. The test fails if the page throws, breaks its security policy or asks for anything
// that is not below url.
func openConsole(t *testing.T, url string) *browser {
	path, err := exec.LookPath("chromium")
	require.NoError(t, err, "the console's tests need chromium on PATH")
	// chromedp adds --no-sandbox for root alone.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(harness.Patience))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := &browser{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, b.note))
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		assert.Empty(t, b.complaints)
		base := withoutLogin(url)
		assert.Contains(t, b.requests, base+"status")
		for _, request := range b.requests {
			assert.Regexp(t, "^"+regexp.QuoteMeta(base)+`[\w.-]*$`, request)
		}
	})
	b.resize(desktopWidth)
	b.do(chromedp.Navigate(url))
	return b
}

func withoutLogin(url string) string {
	return regexp.MustCompile(`//[^/]*@`).ReplaceAllString(url, "//")
}

// hurry makes the page refresh five times as often.
func (b *browser) hurry() {
	evaluate[bool](b, `{ const after = setTimeout; window.setTimeout = (run, ms) => after(run, run.name === 'ask' ? ms / 5 : ms); }
		document.dispatchEvent(new Event('visibilitychange'))`)
}

func (b *browser) note(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		b.requests = append(b.requests, withoutLogin(event.Request.URL))
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, fmt.Sprint(event.ExceptionDetails.Text, " ", event.ExceptionDetails.Exception.Description))
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			b.complaints = append(b.complaints, event.Entry.Text)
		}
	}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// evaluate returns the value of a JavaScript expression, which is formatted with args.
func evaluate[T any](b *browser, expression string, args ...any) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(expression, args...)))
	require.NoError(b.t, err)
	return value
}

func (b *browser) resize(width int64) { b.do(chromedp.EmulateViewport(width, 800)) }

func (b *browser) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

// press sends keys to whatever has the focus.
func (b *browser) press(keys string) { b.do(chromedp.KeyEvent(keys)) }

// fill types over what a field holds.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	evaluate[bool](b, `document.activeElement.select(), true`)
	b.press(text)
}

// texts returns what a person sees of each element that is shown, with single spaces.
func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())
		.map((e) => e.innerText.replace(/\s+/g, ' ').trim())`, selector)
}

func (b *browser) text(selector string) string { return strings.Join(b.texts(selector), "\n") }

// await waits until the text matches a regular expression. What is absent or hidden matches ^$.
func (b *browser) await(selector, pattern string) {
	b.t.Helper()
	harness.EventuallyNoError(b.t, func() error {
		if text := b.text(selector); !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("%s shows %q, not %s; the dialog shows %q", selector, text, pattern, b.text("dialog"))
		}
		return nil
	})
}

// focused names the element that has the focus.
func (b *browser) focused() string {
	return evaluate[string](b, `document.activeElement.ariaLabel ?? document.activeElement.id`)
}

func (b *browser) assertNoSidewaysScroll() {
	b.t.Helper()
	for _, selector := range []string{"html", "dialog"} {
		assert.Zero(b.t, evaluate[int](b, `((e) => e.scrollWidth - e.clientWidth)(document.querySelector(%q))`, selector), selector)
	}
}

// button selects the one with that label, and row the row of a table.
func button(label string) string { return fmt.Sprintf(`button[aria-label=%q]`, label) }
func row(table string) string    { return "tr:has(" + button("Resend "+table) + ")" }
