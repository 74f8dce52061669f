package kubeblocks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/watch"
	"github.com/shakedown/shakedown/internal/panics"
)

const (
	// actionLogs are the files in the agent's container that addons send their actions' output to.
	actionLogs = "/tmp/*.log"

	filesPerPattern = 8
	fileBytes       = 256 << 10
	longestFileName = 100
	filesLimit      = 15 * time.Second
	filesAtOnce     = 8

	// tailScript prints the ends of the newest files that each pattern matches, with a mark before
	// and after each name. A pattern is only ever expanded as a glob. Compressed files are left
	// out, since no secret could be blanked in them.
	tailScript = `mark=$1 most=$2 bytes=$3 IFS='
'
shift 3
ls -d / >/dev/null || exit
for pattern do
	set +f
	files=$(ls -dtL -- $pattern 2>/dev/null) count=0
	set -f
	for file in $files; do
		case $file in *.gz | *.bz2 | *.xz | *.zst | *.zip) continue ;; esac
		[ -f "$file" ] && [ $((count += 1)) -le "$most" ] || continue
		printf %s "$mark$file$mark"
		tail -c "$bytes" -- "$file" 2>&1
	done
done
printf %s "$mark"`
)

// unportable matches what may not be in a file's name on every system, or in a CI artifact.
var unportable = regexp.MustCompile(`[^\w.-]+`)

// execFunc is kube.Client's Exec.
type execFunc func(ctx context.Context, in kube.Container, command ...string) (string, error)

// logPatterns returns the patterns of each definition's log files, by the definition's name.
func (c Cluster) logPatterns(ctx context.Context) (map[string][]string, error) {
	definitions, err := list[definitionObject](ctx, c.Client, c.Line.of(componentDefinitions), "")
	patterns := map[string][]string{}
	for _, definition := range definitions {
		for _, config := range definition.Spec.LogConfigs {
			patterns[definition.Metadata.Name] = append(patterns[definition.Metadata.Name], config.Pattern)
		}
	}
	return patterns, err
}

// logFiles fetches the files that the pods' definitions name as logs, and the actions' logs.
// unread has a line for each place where it could not look.
func (c Cluster) logFiles(ctx context.Context, pods []Pod, exec execFunc) (logs []watch.Log, unread error) {
	if len(pods) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, filesLimit)
	defer cancel()
	patterns, unread := c.logPatterns(ctx)
	var searches []fileSearch
	for _, pod := range pods {
		var containers []string
		for _, container := range pod.Spec.Containers {
			containers = append(containers, container.Name)
		}
		if slices.Contains(containers, agentContainer) {
			searches = append(searches, fileSearch{pod, []string{agentContainer}, []string{actionLogs}})
		}
		if own := patterns[pod.Labels["app.kubernetes.io/component"]]; len(own) > 0 {
			searches = append(searches, fileSearch{pod, containers, own})
		}
	}
	found, failed := make([][]watch.Log, len(searches)), make([]error, len(searches))
	var group errgroup.Group
	group.SetLimit(filesAtOnce)
	for i, search := range searches {
		group.Go(func() error {
			defer panics.Catch(func(cause error) { failed[i] = cause })
			found[i], failed[i] = search.run(ctx, exec)
			return nil
		})
	}
	_ = group.Wait()
	return slices.Concat(found...), errors.Join(unread, errors.Join(failed...))
}

// fileSearch looks for files in one container after another, until one has some. A definition
// does not say which container has its logs, and a sidecar may mount those of a dead server.
type fileSearch struct {
	pod                  Pod
	containers, patterns []string
}

func (s fileSearch) run(ctx context.Context, exec execFunc) (logs []watch.Log, unread error) {
	for _, container := range s.containers {
		logs, err := s.in(ctx, container, exec)
		if err != nil {
			unread = errors.Join(unread, fmt.Errorf("%s, container %s, %s: %w", s.pod.Name, container, strings.Join(s.patterns, " "), err))
		} else if len(logs) > 0 {
			return logs, unread
		}
	}
	return nil, unread
}

func (s fileSearch) in(ctx context.Context, container string, exec execFunc) ([]watch.Log, error) {
	if !slices.ContainsFunc(kube.Statuses(s.pod.Pod), func(c corev1.ContainerStatus) bool { return c.Name == container && c.State.Running != nil }) {
		return nil, errors.New("it is not running")
	}
	// One byte more than is kept shows that a file was cut.
	mark := rand.Text()
	command := []string{"sh", "-c", tailScript, "sh", mark, strconv.Itoa(filesPerPattern), strconv.Itoa(fileBytes + 1)}
	output, err := exec(ctx, kube.Container{Namespace: s.pod.Namespace, Pod: s.pod.Name, Name: container}, append(command, s.patterns...)...)
	var logs []watch.Log
	for parts := strings.Split(output, mark)[1:]; len(parts) > 1; parts = parts[2:] {
		name, text := unportable.ReplaceAllString(strings.TrimSuffix(strings.TrimPrefix(parts[0], "/"), ".log"), "_"), parts[1]
		if len(text) > fileBytes {
			// The cut may have gone through a secret, whose rest would not be recognised.
			_, text, _ = strings.Cut(text, "\n")
		}
		logs = append(logs, watch.Log{Pod: s.pod.Name, Container: container, Fate: name[max(0, len(name)-longestFileName):], Text: text})
	}
	return logs, err
}

// saveLogFiles only notes what it cannot fetch: pods are often dead when a step has failed.
func (w *Watch) saveLogFiles(ctx context.Context, dir string, exec execFunc) error {
	files, unread := w.cluster.logFiles(ctx, w.Pods(), exec)
	err := w.SaveLogs(dir, files)
	if unread != nil {
		err = errors.Join(err, w.Save(dir, filepath.Join("logs", "unread.txt"), unread.Error()+"\n"))
	}
	return err
}
