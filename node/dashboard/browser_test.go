package dashboard

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

func openBrowser(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("there is no chromium on PATH")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(2*time.Minute), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

func TestInABrowser(t *testing.T) {
	ctx := openBrowser(t)
	cluster := newStage(30, 3)
	s := serve(t, cluster, 200*time.Millisecond)
	// The page may be swapped or left at any moment, so each step is one expression that is tried until it holds.
	until := func(condition string) {
		t.Helper()
		for {
			holds, err := chromedp.Run(ctx, chromedp.Evaluate[bool](`document.readyState === "complete" && Boolean(`+condition+`)`))
			if holds {
				return
			}
			select {
			case <-ctx.Done():
				t.Fatalf("waiting for %s: %v", condition, err)
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
	see := func(selector string) { t.Helper(); until(`document.querySelector("` + selector + `")`) }
	click := func(id string) { t.Helper(); until(`document.getElementById("` + id + `").click() ?? true`) }
	fitsAPhone := func() {
		t.Helper()
		if width, err := chromedp.Run(ctx, chromedp.Evaluate[int](`document.documentElement.scrollWidth`)); err != nil || width > 390 {
			t.Errorf("the page is %d pixels wide on a phone: %v", width, err)
		}
	}

	if err := chromedp.Do(ctx, chromedp.EmulateViewport(390, 800), chromedp.Navigate(s.Link())); err != nil {
		t.Fatal(err)
	}
	see("#nodes")
	fitsAPhone()
	click("job-1")
	see("#timeline:has(.failure):has(.backup):has(.election)")
	fitsAPhone()
	click("ask")

	resume := cluster.stall()
	see("#outage:not(:empty) + main #timeline")
	resume()
	see("#outage:empty + main #kill[open]")
	click("confirm")
	see(".title .killed")
}
