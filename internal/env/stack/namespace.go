package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const (
	ownerLabel   = "app.kubernetes.io/managed-by"
	owner        = "shakedown"
	removalLimit = 20 * time.Second
)

// Namespace is where one share of a run works. A locked file on this machine claims it: if
// the run is killed the lock ends, and the next run on that cluster removes the namespace.
type Namespace struct {
	Name  string
	stack *Stack
	claim *flock.Flock
	// unplant ends a defect's own activity.
	unplant context.CancelFunc
}

func (s *Stack) claims() (string, error) {
	dir, err := cache.Dir("claims", cache.Entry{Name: "cluster", Inputs: []string{s.Client.Config.Host}}.ID())
	if s.users != nil {
		// Claims on the local cluster go when it does.
		dir, err = cache.Dir("local", "claims")
	}
	return dir, errors.Join(err, os.MkdirAll(dir, 0o700))
}

// claimed reports whether a live run on this machine has a namespace of that name, on any cluster.
func claimed(name string) bool {
	home, err := cache.Dir()
	if err != nil {
		return false
	}
	paths, _ := fs.Glob(os.DirFS(home), "claims/*/"+name)
	return slices.ContainsFunc(append(paths, "local/claims/"+name), func(path string) bool {
		claim := flock.New(filepath.Join(home, path), flock.SetFlag(os.O_RDONLY))
		defer claim.Close()
		free, err := claim.TryLock()
		return err == nil && !free
	})
}

// NewNamespace makes a labelled namespace, and plants the defect in it, if one is given.
func (s *Stack) NewNamespace(ctx context.Context, defect *lab.Defect) (*Namespace, error) {
	if defect != nil && s.Source != Lab {
		return nil, fmt.Errorf("--defect needs the lab, and the source is %s", s.Source)
	}
	dir, err := s.claims()
	if err != nil {
		return nil, err
	}
	name := "shakedown-" + rand.String(6)
	life, unplant := context.WithCancel(ctx)
	namespace := &Namespace{Name: name, stack: s, claim: flock.New(filepath.Join(dir, name)), unplant: unplant}
	if err = namespace.claim.Lock(); err == nil {
		object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{ownerLabel: owner}}}
		_, err = s.Client.CoreV1().Namespaces().Create(ctx, object, metav1.CreateOptions{})
	}
	if err == nil && defect != nil {
		err = defect.Plant(life, s.Client, name)
	}
	if err != nil {
		unplant()
		return nil, errors.Join(fmt.Errorf("make namespace %s: %w", name, err), namespace.claim.Close())
	}
	return namespace, nil
}

// PrepareNamespace makes a run's namespace on the stack that the plan has opened. Its default
// ServiceAccount, which the observer and the fault agent use, gets the pull secret if there is one.
func (p *Plan) PrepareNamespace(ctx context.Context, stack *Stack, defect *lab.Defect) (*Namespace, error) {
	namespace, err := stack.NewNamespace(ctx, defect)
	if err != nil || p.pullSecret == nil {
		return namespace, err
	}
	if err := p.sharePullSecret(ctx, stack.Client, namespace.Name, "default"); err != nil {
		return nil, errors.Join(err, namespace.Release(ctx, false))
	}
	return namespace, nil
}

// Release asks for the namespace's deletion or, with keep, leaves it to the user.
func (n *Namespace) Release(ctx context.Context, keep bool) error {
	defer n.claim.Close()
	n.unplant()
	client := n.stack.Client
	err := kube.Await(ctx, removalLimit, func(ctx context.Context) error {
		if n.stack.Source == Lab {
			if err := lab.Unplant(ctx, client, n.Name); err != nil {
				return err
			}
		}
		found, err := client.CoreV1().Namespaces().Get(ctx, n.Name, metav1.GetOptions{})
		if err == nil && !keep && found.Labels[ownerLabel] == owner {
			n.discardClusters(ctx)
			err = client.CoreV1().Namespaces().Delete(ctx, n.Name, metav1.DeleteOptions{})
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("remove namespace %s (the next run will try again): %w", n.Name, err)
	}
	return os.Remove(n.claim.Path())
}

// discardClusters is for those of a killed run, one of which may be under DoNotTerminate. If it
// fails, the namespace's deletion still removes all others.
func (n *Namespace) discardClusters(ctx context.Context) {
	clusters, _ := kubeblocks.InNamespace(ctx, n.stack.Client, n.stack.line, n.Name)
	for _, c := range clusters {
		_ = c.Discard(ctx)
	}
}

// ClearLeftovers removes the namespaces that killed runs from this machine left on the cluster.
func (s *Stack) ClearLeftovers(ctx context.Context, log *progress.Log) error {
	dir, err := s.claims()
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		claim := flock.New(filepath.Join(dir, entry.Name()), flock.SetFlag(os.O_RDONLY))
		if abandoned, _ := claim.TryLock(); abandoned {
			log.Printf("removing namespace %s, which an earlier run left behind", entry.Name())
			left := &Namespace{Name: entry.Name(), stack: s, claim: claim, unplant: func() {}}
			err = errors.Join(err, left.Release(ctx, false))
		}
	}
	return err
}
