package cronjob

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

const (
	// sendLimit allows for a collector whose node is still being added.
	sendLimit   = 15 * time.Minute
	pollPeriod  = 2 * time.Second
	answerLimit = 10 * time.Second
)

// PartDir returns the folder of a part's run under dir.
func PartDir(dir string, part int) string { return filepath.Join(dir, fmt.Sprint("part-", part)) }

// WriteProblem saves a run that has no scenarios. A merge shows it as a failed row with that text.
func WriteProblem(dir, problem string) error {
	return reports.WriteManifest(dir, reports.Manifest{Started: time.Now().UTC(), Problem: safetext.Redact(problem)})
}

// Send gives a part's run to the collector. It keeps trying unless the collector has ended.
func (j Job) Send(ctx context.Context, part int, dir string) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	err := kube.Await(ctx, sendLimit, func(ctx context.Context) error {
		err := j.sendOnce(ctx, part, dir)
		if err != nil {
			if ended, _ := j.ended(ctx, Collector, Collector); ended {
				giveUp(errors.New("it has ended"))
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("send part %d to the collector: %w", part, err)
	}
	return nil
}

func (j Job) sendOnce(ctx context.Context, part int, dir string) error {
	collector, err := j.pod(ctx, Collector)
	if err != nil {
		return err
	}
	body, pipe := io.Pipe()
	defer body.Close()
	go func() {
		archive := zip.NewWriter(pipe)
		pipe.CloseWithError(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	}()
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, fmt.Sprint("http://collector/parts/", part), body)
	if err != nil {
		return err
	}
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return j.Dial(ctx, collector.Name) }}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s: %s", response.Status, strings.TrimSpace(string(text)))
	}
	return nil
}

// Collect receives runs until every part's pod has ended, the time is up or ctx is cancelled. It
// returns a folder under dir for every part. That of a part which sent nothing says why.
func (j Job) Collect(ctx context.Context, listener net.Listener, dir string) ([]string, error) {
	mux := http.NewServeMux()
	for part := 1; part <= j.Parts(); part++ {
		mux.HandleFunc("PUT /parts/"+strconv.Itoa(part), func(w http.ResponseWriter, r *http.Request) {
			if err := receive(r.Body, PartDir(dir, part)); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: answerLimit}
	go func() { _ = server.Serve(listener) }()
	_, deadline := j.Deadlines()
	// However the wait ends, what has arrived is merged.
	_ = wait.PollUntilContextTimeout(ctx, pollPeriod, time.Until(deadline), true, func(ctx context.Context) (bool, error) {
		ended, _ := j.ended(ctx, 1, j.Parts())
		return ended, nil
	})
	_ = server.Close()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerLimit)
	defer cancel()
	var dirs []string
	for part := 1; part <= j.Parts(); part++ {
		own := PartDir(dir, part)
		dirs = append(dirs, own)
		// Making the folder also keeps out a run that arrives at this moment.
		err := os.Mkdir(own, 0o755)
		if err == nil {
			err = WriteProblem(own, fmt.Sprintf("part %d of %d sent no results: %s", part, j.Parts(), j.describe(ctx, part)))
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return dirs, nil
}

// receive unpacks an archive as dir, which appears whole or not at all.
func receive(body io.Reader, dir string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "receiving-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	file, err := os.Create(filepath.Join(scratch, "run.zip"))
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(file, body)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	unpacked := filepath.Join(scratch, "run")
	if err := os.CopyFS(unpacked, archive); err != nil {
		return err
	}
	// A part sends its run again if the answer was lost.
	if err := os.Rename(unpacked, dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
