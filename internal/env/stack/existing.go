package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/run/progress"
)

// openExisting uses the cluster that the user named. Without consent it installs nothing.
func (p *Plan) openExisting(ctx context.Context, log *progress.Log, record *local) (*Stack, error) {
	client, err := kube.Connect(p.Existing)
	if err != nil {
		return nil, err
	}
	if err := client.Ping(ctx); err != nil {
		return nil, err
	}
	if err := p.readPullSecret(ctx, client); err != nil {
		return nil, err
	}
	stack := &Stack{Client: client, Source: Existing}
	if own, err := record.connect(); err == nil && own.Config.Host == client.Config.Host {
		kind, err := record.kind()
		if err != nil {
			return nil, err
		}
		stack.Source, stack.kind, stack.users = record.Source, &kind, record.users()
		if err := stack.users.RLock(); err != nil {
			return nil, err
		}
	} else {
		stack.kind = findKind(ctx, client)
	}
	if p.Source == Lab && stack.Source != Lab {
		return nil, errors.New("--source lab works only on the cluster that \"shakedown up\" made with it")
	}
	log.Printf("using the existing cluster at %s", client.Config.Host)
	if !p.Consent && p.PreviousVersion == "" {
		if err := p.provideImage(ctx, log, stack); err != nil {
			return nil, err
		}
		if err = stack.findOperators(ctx, p.Operators); absent(err) {
			err = fmt.Errorf("%w; --allow-install installs it", err)
		}
		return stack, err
	}

	if p.Source == "" && stack.Source == Lab {
		p.Source = Lab
	}
	supply, err := p.gatherExisting(ctx, log, stack)
	if err != nil {
		return nil, err
	}
	return stack, p.install(ctx, log, stack, supply)
}

// gatherExisting gathers no more than the user has allowed.
func (p *Plan) gatherExisting(ctx context.Context, log *progress.Log, stack *Stack) (*supply, error) {
	keep := map[string]bool{}
	for _, name := range p.Operators {
		var err error
		if keep[name], err = installers[name].allow(ctx, log, p, stack); err != nil {
			return nil, err
		}
	}
	supply, err := p.gatherAll(ctx, log, keep)
	if err != nil {
		return nil, err
	}
	// The user may have changed the values of an addon that an earlier run installed.
	for s := supply; s != nil && !stack.Own(); s = s.next {
		for i := range s.addons {
			s.addons[i].KeepValues = true
		}
	}
	if p.usersOperator == nil {
		return supply, nil
	}
	release := cmp.Or(supply.next, supply).operator
	if release != nil && !stack.Own() {
		// The user's list of addons stays, also when --image-registry changes other values.
		release.Values.Defaults = slices.DeleteFunc(release.Values.Defaults, func(value string) bool { return strings.HasPrefix(value, "autoInstalledAddons=") })
	}
	return supply, p.adopt(release, *p.usersOperator)
}

// findKind returns the kind cluster that the client talks to, if it is one on this machine.
func findKind(ctx context.Context, client *kube.Client) *cluster.Kind {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil || len(nodes.Items) == 0 {
		return nil
	}
	// Such a node's provider id is kind://RUNTIME/CLUSTER/NODE.
	id, ok := strings.CutPrefix(nodes.Items[0].Spec.ProviderID, "kind://")
	fields := strings.Split(id, "/")
	if !ok || len(fields) != 3 {
		return nil
	}
	kind := cluster.NewKind(fields[1], cluster.Runtime(fields[0]))
	if _, err := kind.Nodes(); err != nil {
		return nil
	}
	return &kind
}
