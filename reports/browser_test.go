//go:build browser

package reports

import (
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// chromium opens a page with no network: the browser's own services get no address to call.
func chromium(t *testing.T, page string, args ...string) string {
	t.Helper()
	args = append(args, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+t.TempDir(), "file://"+page)
	out, err := exec.CommandContext(t.Context(), "chromium", args...).Output()
	must(t, err)
	return string(out)
}

func TestBrowserKeepsLogTextAsText(t *testing.T) {
	dom := chromium(t, filepath.Join(simulatedRun(t, time.Minute, 20*time.Second), "report.html"), "--dump-dom")
	if strings.Contains(dom, "<title>ran") || !strings.Contains(dom, "last words &lt;/pre&gt;&lt;script&gt;") {
		t.Errorf("a log line became markup:\n%s", dom)
	}
}

func TestBrowserShowsBothThemes(t *testing.T) {
	page := filepath.Join(simulatedRun(t, time.Minute, 20*time.Second), "report.html")
	for scheme, wantDark := range map[string]bool{"0": true, "1": false} {
		shot := filepath.Join(t.TempDir(), "shot.png")
		chromium(t, page, "--screenshot="+shot, "--blink-settings=preferredColorScheme="+scheme)
		file, err := os.Open(shot)
		must(t, err)
		picture, err := png.Decode(file)
		must(t, err)
		must(t, file.Close())
		if red, _, _, _ := picture.At(1, 1).RGBA(); red < 0x8000 != wantDark {
			t.Errorf("dark is %t, but the background's red is %#x", wantDark, red)
		}
	}
}
