package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/panics"
)

const (
	pingPeriod = 3 * time.Second
	pingLimit  = 10 * time.Second
	// apiSilence is how long the API server may be away before the run is given up.
	apiSilence = 20 * time.Second
)

// mayWatchOperator reports whether there is an operator whose pods we have the permission to see.
func (r *Runner) mayWatchOperator(ctx context.Context) bool {
	namespace := r.Operator.Info().Namespace
	if namespace == "" {
		return false
	}
	_, err := r.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: 1})
	return !apierrors.IsForbidden(err)
}

func (r *Runner) startWatching(ctx context.Context, watchesOperator bool) error {
	go r.watchAPI()
	go r.watchForPauses(r.life)
	if watchesOperator {
		pods, err := r.Operator.WatchPods(ctx, r.Record)
		if err != nil {
			return fmt.Errorf("the operator's pods: %w", err)
		}
		r.OperatorPods = pods
	}
	return r.startObserver(ctx)
}

// watchAPI ends the run if the API server or the namespace goes away. Watches would merely fall
// silent, and a healthy cluster would look stuck.
func (r *Runner) watchAPI() {
	defer panics.Catch(r.fail)
	for {
		if err := kube.Await(r.life, r.scaled(apiSilence), r.ping); err != nil {
			r.fail(fmt.Errorf("lost the cluster: %w", err))
			return
		}
		select {
		case <-r.life.Done():
			return
		case <-time.After(pingPeriod):
		}
	}
}

// ping returns an error if the API server does not answer. It ends the run if someone has deleted
// its namespace.
func (r *Runner) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingLimit)
	defer cancel()
	namespace, err := r.Client.CoreV1().Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err) || err == nil && namespace.DeletionTimestamp != nil:
		err = errors.New("namespace " + r.Namespace + " was deleted during the run")
		r.Record(history.Event{Trouble: &history.Trouble{Text: err.Error()}})
		r.fail(err)
		return err
	case err != nil && !apierrors.IsForbidden(err):
		return fmt.Errorf("the API server does not answer: %w", err)
	}
	return nil
}

// panicked returns a handler of panics that ends the runner's life and sets err, so that the fault is
// still undone and the step still ends.
func (r *Runner) panicked(err *error) func(error) {
	return func(cause error) {
		r.fail(cause)
		r.stopped = r.interruption()
		*err = errors.New(r.stopped)
	}
}

// scaled applies --budget-scale to one of the harness's own limits. A scale below 1 leaves it as it is.
func (r *Runner) scaled(limit time.Duration) time.Duration {
	return time.Duration(float64(limit) * max(1, r.BudgetScale))
}
