package kubeblocks

import (
	"context"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/watch"
)

const (
	postProvision    = "postProvision"
	accountProvision = "accountProvision"

	postProvisionDone = "kubeblocks.io/post-provision-done"
	accountsCondition = "SystemAccountProvision"
	// compactMode makes the operator leave a Component's accounts alone.
	compactMode = "kubeblocks.io/compact-mode"

	// agentContainer runs a pod's lifecycle actions, and logs the result of each.
	agentContainer = "kbagent"

	setupLimit  = 10 * time.Second
	outputLines = 2
)

type systemAccount struct {
	Name     string `json:"name"`
	Disabled bool   `json:"disabled"`
}

// pending names the actions that a Component has yet to complete. The operator may run them
// after it has reported the cluster as Running.
func (d definitionObject) pending(c componentObject) []string {
	if c.Spec.Replicas == 0 || c.Spec.Stop {
		return nil
	}
	var actions []string
	if _, done := c.Metadata.Annotations[postProvisionDone]; d.Spec.LifecycleActions[postProvision] != nil && !done {
		actions = append(actions, postProvision)
	}
	_, compact := c.Metadata.Annotations[compactMode]
	wanted := slices.ContainsFunc(d.Spec.SystemAccounts, func(account systemAccount) bool {
		return !slices.Contains(c.Spec.SystemAccounts, systemAccount{Name: account.Name, Disabled: true})
	})
	// The condition appears with the first attempt. If that fails, it is False and speaks for itself.
	tried := slices.ContainsFunc(c.Status.Conditions, func(c metav1.Condition) bool { return c.Type == accountsCondition })
	if d.Spec.LifecycleActions[accountProvision] != nil && wanted && !compact && !tried {
		actions = append(actions, accountProvision)
	}
	return actions
}

// component returns a handler of Components, which adds their pending actions to their states.
// An informer calls it from one goroutine.
func (w *Watch) component(ctx context.Context) func(*unstructured.Unstructured, bool) {
	definitions := map[string]definitionObject{}
	return func(item *unstructured.Unstructured, gone bool) {
		state := objectState(item)
		if c, err := watch.Decode[componentObject](item); err == nil {
			w.asked.learn(c)
			// Before 1.0, jobs did this work, and left other marks.
			if name := c.Spec.Definition; name != "" && !w.cluster.Line.legacy() && !gone {
				if _, known := definitions[name]; !known {
					// A definition that cannot be read now is asked for again at the next change.
					maps.Copy(definitions, w.cluster.readDefinition(ctx, name))
				}
				state.Pending = definitions[name].pending(c)
			}
		}
		w.RecordObject(state, gone)
	}
}

// readDefinition returns a definition under its name, or nothing if it cannot be read.
func (c Cluster) readDefinition(ctx context.Context, name string) map[string]definitionObject {
	ctx, cancel := context.WithTimeout(ctx, setupLimit)
	defer cancel()
	// A run has the permission to list definitions, and not to get them.
	found, err := c.Client.Dynamic.Resource(componentDefinitions).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err != nil {
		return nil
	}
	definitions := map[string]definitionObject{}
	for _, item := range found.Items {
		if d, err := watch.Decode[definitionObject](&item); err == nil {
			definitions[item.GetName()] = d
		}
	}
	return definitions
}

// actionFailures quotes each action whose latest run in a pod has failed since a time.
func (w *Watch) actionFailures(ctx context.Context, since time.Time) []history.Log {
	var failures []history.Log
	for _, pod := range w.Pods() {
		// A pod that has no agent, or has not started it, has run no action.
		text, _ := w.cluster.Client.Logs(ctx, kube.Container{Namespace: pod.Namespace, Pod: pod.Name, Name: agentContainer}, false)
		results := failedResults(text, since)
		for _, action := range slices.Sorted(maps.Keys(results)) {
			line := watch.Ending(w.Redact(results[action] + actionOutput(ctx, pod, action, w.cluster.Client.Exec)))
			failures = append(failures, history.Log{Pod: pod.Name, Container: agentContainer, Action: action, Line: line})
		}
	}
	return failures
}

var capital = regexp.MustCompile(`[A-Z]`)

// actionOutput quotes the last lines of the file that the official addons send an action's output
// to, such as /tmp/post-provision.log. It returns "" if there is none.
func actionOutput(ctx context.Context, pod Pod, action string, exec execFunc) string {
	ctx, cancel := context.WithTimeout(ctx, setupLimit)
	defer cancel()
	file := strings.Replace(actionLogs, "*", strings.ToLower(capital.ReplaceAllString(action, "-$0")), 1)
	logs, _ := fileSearch{pod: pod, patterns: []string{file}}.in(ctx, agentContainer, exec)
	if len(logs) == 0 || strings.TrimSpace(logs[0].Text) == "" {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(logs[0].Text), "\n")
	return "; " + file + " ends: " + strings.Join(lines[max(0, len(lines)-outputLines):], " / ")
}

// failedResults reads an agent's log, and returns the result of each action that last failed.
func failedResults(log string, since time.Time) map[string]string {
	failed := map[string]string{}
	for line := range strings.SplitSeq(log, "\n") {
		stamp, _, _ := strings.Cut(line, "\t")
		_, fields, executed := strings.Cut(line, "\tAction Executed\t")
		var run struct{ Action, Result string }
		at, err := time.Parse(time.RFC3339, stamp)
		if !executed || err == nil && at.Before(since.Truncate(time.Second)) || json.Unmarshal([]byte(fields), &run) != nil {
			continue
		}
		// The result of a success is the action's output. That of a failure ends with its kind.
		if strings.HasSuffix(run.Result, ": failed") || strings.HasSuffix(run.Result, "timedOut") {
			failed[run.Action] = strings.TrimSuffix(run.Result, ": failed")
		} else {
			delete(failed, run.Action)
		}
	}
	return failed
}
