package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A tab is one of headless Chromium's.
type tab struct {
	t   *testing.T
	run func(...chromedp.Action) error
}

// openTab fails the test if a page asks for anything outside site, breaks its own policy, or throws.
func openTab(t *testing.T, site string) tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; scripts/setup.sh --browser installs it", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx, chromedp.WithErrorf(func(string, ...any) {})) // it complains of events that are newer than itself
	t.Cleanup(stop)
	chromedp.ListenTarget(ctx, func(event any) {
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, site) && e.Request.URL != "data:," {
				t.Errorf("the page asks for %s", e.Request.URL)
			}
		case *log.EventEntryAdded:
			if e.Entry.Source == log.SourceSecurity {
				t.Errorf("Chromium says: %s", e.Entry.Text)
			}
		case *runtime.EventExceptionThrown:
			t.Errorf("the script throws: %v", e.ExceptionDetails)
		}
	})
	return tab{t, func(actions ...chromedp.Action) error { return chromedp.Run(ctx, actions...) }}
}

func (b tab) do(actions ...chromedp.Action) {
	b.t.Helper()
	check(b.t, b.run(actions...))
}

func (b tab) value(expression string) (text string) {
	b.t.Helper()
	b.do(chromedp.Evaluate("String("+expression+")", &text))
	return text
}

// await waits until an expression is true. Until then, a page that is being replaced may fail to evaluate it.
func (b tab) await(expression string) {
	b.t.Helper()
	var holds bool
	for deadline := time.Now().Add(2 * time.Minute); !holds; time.Sleep(50 * time.Millisecond) {
		if err := b.run(chromedp.Evaluate(expression, &holds)); time.Now().After(deadline) {
			b.t.Fatalf("%s never holds: %v", expression, err)
		}
	}
}

// follow presses Enter on a link, and checks the page that comes up.
func (b tab) follow(path string, parts ...string) {
	b.t.Helper()
	b.value(`document.querySelector('a[href="` + path + `"]').focus()`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.await(`location.pathname == "` + path + `" && document.readyState == "complete"`)
	wantText(b.t, b.value("document.body.innerText"), parts...)
	if got := b.value(`[document.images.length, document.documentElement.scrollWidth > document.documentElement.clientWidth]`); got != "0,false" {
		b.t.Errorf("%s: the count of images, and whether it is wider than the screen, are %s", path, got)
	}
}

// serve starts the dashboard, and returns its address.
func serve(t *testing.T, dir string) (*invocation, string) {
	t.Helper()
	c := command(t, "serve", dir, "--listen", "127.0.0.1:0")
	c.Stdout = nil
	out, err := c.StdoutPipe()
	check(t, err)
	check(t, c.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	return c, strings.TrimSpace(line)
}

// Without barriers a power cut damages ext4 on any kernel. The seed has one name, so minimising leaves it.
func TestDashboardInChromium(t *testing.T) {
	t.Parallel()
	const name = `"><img src=x onerror=alert(1)>&amp'`
	quoted := `"\"><img src=x onerror=alert(1)>&amp'\xff"`
	dir := filepath.Join(t.TempDir(), "<img src=y> night")
	wantText(t, command(t, "serve", dir).expect(t, 2).stderr.String(), "no campaign's folder")
	seed := written(t, "write "+quoted+" 0 4k;fsync "+quoted)
	fuzz := command(t, "fuzz", "--fs", "ext4", "--mount-opts", "barrier=0", "--vary", "off", "--dir", dir, "--jobs", "1", "--confirm", "1", "--corpus", filepath.Dir(seed))
	check(t, fuzz.Start())
	found := await(t, dir, func(s status) bool { return len(s.Findings) > 0 }).Findings[0]
	server, site := serve(t, dir)
	taken := strings.Trim(strings.TrimPrefix(site, "http:"), "/")
	wantText(t, command(t, "serve", dir, "--listen", taken).expect(t, 2).stderr.String(), "another program listens on "+taken)

	b := openTab(t, site)
	b.do(chromedp.EmulateViewport(360, 400), chromedp.Navigate(site))
	wantText(t, b.value("document.body.innerText"), "Running", "<img src=y> night", found.Title)
	b.await(`document.querySelectorAll(".plot polyline").length == 3`)

	// The page follows the campaign, and the reader keeps their place, but for lines that wrap anew.
	const place = `[document.activeElement.pathname, Math.abs(document.activeElement.getBoundingClientRect().top) < 50, scrollY > 100]`
	b.value(`(link => { link.focus(); link.scrollIntoView() })(document.querySelector('a[href="#no-verdict"]'))`)
	check(t, fuzz.Process.Signal(os.Interrupt))
	fuzz.expect(t, 1)
	b.await(`document.getElementById("state").innerText == "Not running"`)
	if got := b.value(place); got != "/,true,true" {
		t.Errorf("after a refresh, the focus and the scroll position are %s", got)
	}

	b.follow("/findings/1", name, "Power cut", "fsync", "lost from the disk’s cache")
	if got := b.value(`getComputedStyle(document.querySelector("table .mark.lost line")).strokeWidth`); got != "2px" {
		t.Errorf("a lost write is crossed out with a stroke of %s", got)
	}
	response, err := http.Get(b.value(`document.querySelector('a[href$="workload.pcw"]').href`))
	check(t, err)
	defer response.Body.Close()
	workload, err := io.ReadAll(response.Body)
	check(t, err)
	wantText(t, string(workload), "fsync "+quoted)
	b.follow("/corpus", name)
	b.follow("/operations", "fsync", "100%")
	b.follow("/coverage", "by the function tracer", "ext4_")
	b.follow("/", "Not running")

	check(t, server.Process.Signal(os.Interrupt))
	server.expect(t, 0)
	b.await(`!document.getElementById("stale").hidden`)
}
