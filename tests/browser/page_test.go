// Package browser tests the status page in Chromium. STREAMSQL_BROWSER=1 switches it on.
package browser

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m, func() {}) }

const (
	markup = "<img src=x onerror=alert(1)>"
	secret = "hunter2-and-more"
)

// script has a view whose name, key and rejected row are markup, and a job that fails with a secret in its path.
const script = `
CREATE STREAM orders (id INT, item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('path' = '%[1]s/orders.csv', 'follow' = 'true', 'csv.ignore-parse-errors' = 'true');
CREATE STREAM payments (item STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
WITH ('path' = '%[1]s/payments.csv', 'follow' = 'true');
CREATE MATERIALIZED VIEW ` + "`" + markup + "`" + ` AS
SELECT o.id FROM orders o JOIN payments p WITHIN INTERVAL '1' HOUR ON o.item = p.item;
CREATE STREAM broken (n INT) WITH ('path' = '%[1]s/${secret:KEY}.csv', 'follow' = 'true');
CREATE TABLE nowhere (n INT) WITH ('connector' = 'blackhole');
SET 'pipeline.name' = 'failing';
INSERT INTO nowhere SELECT * FROM broken`

// tab is a browser's tab on the page of a server.
type tab struct {
	*testing.T
	ctx    context.Context
	server *harness.Process
	folder string
}

func openPage(t *testing.T) *tab {
	if os.Getenv("STREAMSQL_BROWSER") == "" {
		t.Skip("set STREAMSQL_BROWSER=1 to test the status page in Chromium")
	}
	p, port := &tab{T: t, folder: t.TempDir()}, harness.FreePort(t)
	p.append("orders.csv", "id,item,ts\n1,"+markup+",2025-01-01 10:00:00\n2,"+markup+",2025-01-01 10:00:01\n"+
		markup+",x,y\n3,tea,2025-01-01 10:30:00\n")
	p.append("payments.csv", "item,ts\n"+markup+",2025-01-01 10:00:05\n")
	p.append(secret+".csv", "n\n1\nnot a number\n")
	t.Setenv("STREAMSQL_SECRET_KEY", secret)
	p.server = &harness.Process{Args: []string{
		harness.Binary(t), "serve", "--listen", ":0", "--http", port, "-c", fmt.Sprintf(script, p.folder),
	}}
	p.server.Start(t)
	t.Cleanup(func() { p.server.Stop(os.Interrupt) })

	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox)
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	p.ctx = ctx
	p.do(chromedp.EmulateViewport(1280, 900))
	visit := chromedp.Navigate("http://127.0.0.1:" + port)
	harness.Await(t, "the page", func() bool { return chromedp.Do(ctx, visit) == nil })
	p.awaitText("nav", "failing", markup)
	return p
}

func (p *tab) append(name, text string) {
	file, err := os.OpenFile(filepath.Join(p.folder, name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	harness.Must(p, err)
	defer file.Close()
	_, err = file.WriteString(text)
	harness.Must(p, err)
}

func (p *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	harness.Must(p, chromedp.Do(p.ctx, actions...))
}

func evaluate[T any](p *tab, expression string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	harness.Must(p, err)
	return value
}

// awaitText waits until the element of a selector shows each of some texts.
func (p *tab) awaitText(selector string, texts ...string) {
	p.Helper()
	shown := fmt.Sprintf("document.querySelector(%q)?.innerText ?? ''", selector)
	for _, text := range texts {
		harness.Await(p, fmt.Sprintf("%q in %s", text, selector), func() bool {
			return strings.Contains(evaluate[string](p, shown), text)
		})
	}
}

// tabTo presses Tab until the focus is on an element of which a JavaScript condition holds.
func (p *tab) tabTo(condition string) {
	p.Helper()
	for range 30 {
		p.do(chromedp.KeyEvent(kb.Tab))
		if evaluate[bool](p, "(e => !!("+condition+"))(document.activeElement)") {
			return
		}
	}
	p.Fatalf("the keyboard does not reach %s", condition)
}

func (p *tab) chooseView() {
	p.tabTo("e.hash?.startsWith('#view')")
	p.do(chromedp.KeyEvent(kb.Enter))
	p.awaitText("h2", markup)
}

func TestAViewIsShownLiveAndAsText(t *testing.T) {
	p := openPage(t)
	p.chooseView()
	p.awaitText("#summary", "running", "Held back by\npayments", "Busiest operator")
	p.awaitText("#plan", "inner join", "a row is freed when the watermark", "o.item = "+markup, "/s")
	p.awaitText("#rejects", "line 4", markup+",x,y")
	p.awaitText("#charts", "rows in", "payments: 2025-01-01 10:00:05", "stored")
	p.append("payments.csv", "tea,2025-01-01 10:40:00\n")
	p.awaitText("#summary", "Held back by\norders", "Rows out\n3")
	if !evaluate[bool](p, "document.activeElement.hash?.startsWith('#view') === true") {
		t.Error("an update took the focus away")
	}
	if evaluate[int](p, "document.querySelectorAll('img').length") > 0 {
		t.Error("a user's text became markup")
	}
	const foreign = "performance.getEntriesByType('resource').map(r => r.name)" +
		".filter(n => !n.startsWith(location.origin))"
	if fetched := evaluate[[]string](p, foreign); len(fetched) > 0 {
		t.Errorf("the page fetched %q", fetched)
	}
}

func TestExplainWhyFromTheKeyboard(t *testing.T) {
	p := openPage(t)
	p.chooseView()
	p.tabTo("e.id === 'condition'")
	p.do(chromedp.KeyEvent("o.id = 3" + kb.Enter))
	p.awaitText("#verdicts", "id = 3", "waiting", "payments holds the watermark")
	p.do(chromedp.KeyEvent(" AND nothing" + kb.Enter))
	p.awaitText("#verdicts .bad", "nothing")
}

func TestAFailedJobShowsItsErrorWithoutSecrets(t *testing.T) {
	p := openPage(t)
	p.awaitText("#summary", "failed", "not a number")
	if page := evaluate[string](p, "document.body.textContent"); strings.Contains(page, secret) {
		t.Errorf("the page has the secret:\n%s", page)
	}
}

func TestThePageSaysWhenTheServerIsLostAndRecovers(t *testing.T) {
	p := openPage(t)
	p.server.Stop(os.Interrupt)
	p.awaitText("[role=alert]", "Lost the connection")
	p.server.Start(t)
	harness.Await(t, "the alert to go", func() bool {
		return evaluate[bool](p, "document.querySelector('[role=alert]').textContent === ''")
	})
}

func TestAPhoneInDarkMode(t *testing.T) {
	p := openPage(t)
	p.chooseView()
	const brightness = "Math.max(...getComputedStyle(document.body).backgroundColor.match(/\\d+/g))"
	light := evaluate[int](p, brightness)
	p.do(chromedp.EmulateViewport(360, 740))
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	harness.Must(t, err)
	if dark := evaluate[int](p, brightness); light < 200 || dark > 50 {
		t.Errorf("the background's brightness is %d, and %d in dark mode", light, dark)
	}
	if width := evaluate[int](p, "document.documentElement.scrollWidth"); width > 360 {
		t.Errorf("the page is %d pixels wide", width)
	}
}
