package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/panics"
)

const (
	// keptDeletions is how many deleted pods' logs are held in memory.
	keptDeletions = 16
	longestQuote  = 2000
)

var (
	errorLine = regexp.MustCompile(`(?i)error|fatal|panic|fail|\berr\b`)
	instant   = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[-+][\d:]+)`)
	timestamp = regexp.MustCompile(`^\d{4}-\S+\t`)
)

// Log is the end of one incarnation's log, or of a file that it wrote.
type Log struct {
	Pod, Container string
	// Fate is "" for the present incarnation, "previous", or "deleted-" and the start of its pod's UID.
	// For a file in the container, it is made from the file's path.
	Fate string
	Text string
}

// lastWords keeps the logs of pods that are being deleted, which go when the pods do.
type lastWords struct {
	mu   sync.Mutex
	pods []*deletedPod
}

type deletedPod struct {
	uid  string
	logs []Log
}

func (l *lastWords) follow(ctx context.Context, client *kube.Client, pod *corev1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	uid := string(pod.UID)
	if pod.DeletionTimestamp == nil || slices.ContainsFunc(l.pods, func(p *deletedPod) bool { return p.uid == uid }) {
		return
	}
	deleted := &deletedPod{uid: uid}
	l.pods = append(l.pods[max(0, len(l.pods)-keptDeletions+1):], deleted)
	for _, container := range pod.Spec.Containers {
		go func() {
			keep := func(text string) {
				l.mu.Lock()
				defer l.mu.Unlock()
				deleted.logs = append(deleted.logs, Log{pod.Name, container.Name, "deleted-" + uid[:min(8, len(uid))], text})
			}
			defer panics.Catch(func(cause error) { keep(cause.Error()) })
			if text, _ := client.FollowLogs(ctx, kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: container.Name}); text != "" {
				keep(text)
			}
		}()
	}
}

func (l *lastWords) all() []Log {
	l.mu.Lock()
	defer l.mu.Unlock()
	var logs []Log
	for _, pod := range l.pods {
		logs = append(logs, pod.logs...)
	}
	return logs
}

// withJobs returns the cluster's pods, and those of the namespace's jobs, such as a backup's.
func (w *Watch) withJobs(ctx context.Context) []operator.Pod {
	pods := w.Pods()
	if jobs, err := w.Client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: jobLabel}); err == nil {
		for _, pod := range jobs.Items {
			pods = append(pods, operator.Pod{Pod: &pod})
		}
	}
	return pods
}

// logs fetches what the pods' containers have printed, and their dead predecessors.
// A container that has not started has no log, and is passed over.
func (w *Watch) logs(ctx context.Context) []Log {
	var logs []Log
	for _, pod := range w.withJobs(ctx) {
		for _, status := range kube.Statuses(pod.Pod) {
			fates := []string{""}
			if status.LastTerminationState.Terminated != nil {
				fates = append(fates, "previous")
			}
			for _, fate := range fates {
				of := kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name}
				if text, err := w.Client.Logs(ctx, of, fate != ""); err == nil && text != "" {
					logs = append(logs, Log{pod.Name, status.Name, fate, text})
				}
			}
		}
	}
	return logs
}

// operatorLogs returns the lines of the operator's log that are about this cluster.
func (w *Watch) operatorLogs(ctx context.Context, own operator.PodWatch) []Log {
	if own == nil {
		return nil
	}
	var logs []Log
	for _, pod := range own.Pods() {
		of := kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: pod.Spec.Containers[0].Name}
		text, _ := w.Client.Logs(ctx, of, false)
		ours := slices.DeleteFunc(logEntries(text), func(entry string) bool {
			return !strings.Contains(entry, w.Namespace) || !strings.Contains(entry, w.Name)
		})
		logs = append(logs, Log{pod.Name, of.Name, "", strings.Join(ours, "\n")})
	}
	return logs
}

// logEntries splits the operator's log into one line for each entry. A message spans lines where
// it quotes an action's output, and ends with a JSON object; a stack trace may follow.
func logEntries(text string) []string {
	var all []string
	for line := range strings.SplitSeq(text, "\n") {
		last := len(all) - 1
		unfinished := last >= 0 && timestamp.MatchString(all[last]) && !strings.Contains(all[last], "\t{")
		switch {
		case unfinished && !timestamp.MatchString(line):
			all[last] += " " + line
		case timestamp.MatchString(line) || strings.HasPrefix(line, "{"):
			all = append(all, line)
		}
	}
	return all
}

// Clues returns the log lines most likely to say why the cluster does not settle: the last words of
// each container that has died since a time, the latest error of each that runs and is not ready or
// was killed, and the operator's latest error about the cluster. own, the operator's pods, may be nil.
func (w *Watch) Clues(ctx context.Context, own operator.PodWatch, since time.Time) []history.Log {
	var clues []history.Log
	quote := func(pod, container, line string) {
		clues = append(clues, history.Log{Pod: pod, Container: container, Line: Ending(gist(w.secrets.Redact(line)))})
	}
	for _, pod := range w.withJobs(ctx) {
		for _, status := range kube.Statuses(pod.Pod) {
			death := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
			of := kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name}
			died := death != nil && !death.FinishedAt.Time.Before(since.Truncate(time.Second))
			if status.State.Running != nil && (!status.Ready || died && death.ExitCode == kube.KilledCode) {
				text, _ := w.Client.Logs(ctx, of, false)
				if line := lastError(text); line != "" {
					quote(pod.Name, status.Name, line)
					continue
				}
			}
			if !died || death.ExitCode == 0 && status.RestartCount == 0 {
				continue
			}
			text, err := w.Client.Logs(ctx, of, status.State.Terminated == nil)
			if line := causeOfDeath(text, death.ExitCode); err == nil && line != "" {
				quote(pod.Name, status.Name, line)
			}
		}
	}
	for _, log := range w.operatorLogs(ctx, own) {
		for _, line := range slices.Backward(strings.Split(log.Text, "\n")) {
			if at, err := time.Parse(time.RFC3339, instant.FindString(line)); err == nil && at.Before(since) {
				break
			}
			if errorLine.MatchString(gist(line)) {
				quote(log.Pod, log.Container, line)
				break
			}
		}
	}
	return clues
}

// causeOfDeath returns the line of a dead container's log that may say why it died, or "".
func causeOfDeath(log string, exitCode int32) string {
	log = strings.TrimSpace(log)
	switch last := log[strings.LastIndex(log, "\n")+1:]; {
	case exitCode == kube.KilledCode:
		// The last words of one that was killed outright are about something else.
		return lastError(log)
	case json.Valid([]byte(last)):
		// A manager that wraps the server goes on logging after that has died.
		return cmp.Or(lastError(log), last)
	default:
		return last
	}
}

// Ending shortens a long line to its end, where the cause is.
func Ending(line string) string {
	return strings.ToValidUTF8(line[max(0, len(line)-longestQuote):], "")
}

// lastError returns the last line of a log that looks like an error, or "".
func lastError(log string) string {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		if errorLine.MatchString(gist(line)) {
			return line
		}
	}
	return ""
}

// gist cuts a structured line down to its message and its error. It knows zap's two forms:
// one JSON object, or time, level, message and such an object, with tabs between them.
func gist(line string) string {
	columns := strings.Split(line, "\t")
	var fields struct {
		Msg, Error string
		// Record is a line of PostgreSQL's own log, which a manager has wrapped.
		Record struct {
			Severity        string `json:"error_severity"`
			Message, Detail string
		}
	}
	if json.Unmarshal([]byte(columns[len(columns)-1]), &fields) != nil {
		return line
	}
	if r := fields.Record; r.Message != "" {
		return strings.TrimSuffix(r.Severity+": "+r.Message+": "+r.Detail, ": ")
	}
	if len(columns) > 1 {
		fields.Msg = columns[len(columns)-2]
	}
	return cmp.Or(strings.Trim(fields.Msg+": "+fields.Error, ": "), line)
}

// Logs implements operator.Custom. A container's log starts with that of its dead predecessor.
func (w *Watch) Logs(ctx context.Context) map[string]map[string]string {
	byPod := map[string]map[string]string{}
	for _, log := range w.logs(ctx) {
		if byPod[log.Pod] == nil {
			byPod[log.Pod] = map[string]string{}
		}
		byPod[log.Pod][log.Container] = log.Text + byPod[log.Pod][log.Container]
	}
	return byPod
}

// OperatorLog implements operator.Custom.
func (w *Watch) OperatorLog(ctx context.Context, own operator.PodWatch) string {
	var text strings.Builder
	for _, log := range w.operatorLogs(ctx, own) {
		text.WriteString(log.Text + "\n")
	}
	return text.String()
}
