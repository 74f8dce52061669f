package kubeblocks

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
)

const (
	// keptDeletions is how many deleted pods' logs are held in memory.
	keptDeletions = 16
	longestQuote  = 600
)

var errorLine = regexp.MustCompile(`(?i)error|fatal|panic|fail`)

// containerLog is the end of one incarnation's log.
type containerLog struct {
	pod, container string
	// fate is "" for the present incarnation, "previous", or "deleted-" and the start of its pod's UID.
	fate string
	text string
}

// lastWords keeps the logs of pods that are being deleted, which go when the pods do.
type lastWords struct {
	mu   sync.Mutex
	pods []*deletedPod
}

type deletedPod struct {
	uid  string
	logs []containerLog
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
			if text, _ := client.FollowLogs(ctx, kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: container.Name}); text != "" {
				l.mu.Lock()
				defer l.mu.Unlock()
				deleted.logs = append(deleted.logs, containerLog{pod.Name, container.Name, "deleted-" + uid[:min(8, len(uid))], text})
			}
		}()
	}
}

func (l *lastWords) all() []containerLog {
	l.mu.Lock()
	defer l.mu.Unlock()
	var logs []containerLog
	for _, pod := range l.pods {
		logs = append(logs, pod.logs...)
	}
	return logs
}

// logs fetches what the pods' containers have printed, and their dead predecessors.
// A container that has not started has no log, and is passed over.
func (w *Watch) logs(ctx context.Context) []containerLog {
	var logs []containerLog
	for _, pod := range w.Pods() {
		for _, status := range kube.Statuses(pod.Pod) {
			fates := []string{""}
			if status.LastTerminationState.Terminated != nil {
				fates = append(fates, "previous")
			}
			for _, fate := range fates {
				of := kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: status.Name}
				if text, err := w.cluster.Client.Logs(ctx, of, fate != ""); err == nil && text != "" {
					logs = append(logs, containerLog{pod.Name, status.Name, fate, text})
				}
			}
		}
	}
	return logs
}

// operatorLogs returns the lines of the operator's log that are about this cluster.
func (w *Watch) operatorLogs(ctx context.Context, operator *Watch) []containerLog {
	if operator == nil {
		return nil
	}
	var logs []containerLog
	for _, pod := range operator.Pods() {
		of := kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: pod.Spec.Containers[0].Name}
		text, _ := w.cluster.Client.Logs(ctx, of, false)
		var ours strings.Builder
		for line := range strings.Lines(text) {
			if strings.Contains(line, w.cluster.Namespace) && strings.Contains(line, w.cluster.Name) {
				ours.WriteString(line)
			}
		}
		logs = append(logs, containerLog{pod.Name, of.Name, "", ours.String()})
	}
	return logs
}

// Clues returns the log lines most likely to say why the cluster does not settle: the last
// words of each container that died, and the operator's latest error about the cluster.
// operator may be nil.
func (w *Watch) Clues(ctx context.Context, operator *Watch) []history.Log {
	var clues []history.Log
	quote := func(log containerLog, matching *regexp.Regexp) {
		for _, line := range slices.Backward(strings.Split(strings.TrimSpace(w.secrets.redact(log.text)), "\n")) {
			if matching == nil || matching.MatchString(line) {
				// Structured lines end with the error.
				line = strings.ToValidUTF8(line[max(0, len(line)-longestQuote):], "")
				clues = append(clues, history.Log{Pod: log.pod, Container: log.container, Line: line})
				return
			}
		}
	}
	for _, log := range w.logs(ctx) {
		if log.fate != "" {
			quote(log, nil)
		}
	}
	for _, log := range w.operatorLogs(ctx, operator) {
		quote(log, errorLine)
	}
	return clues
}
