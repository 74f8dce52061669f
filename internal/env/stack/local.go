package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/cluster"
	"github.com/shakedown/shakedown/internal/env/lab"
	"github.com/shakedown/shakedown/internal/env/provisioner"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator/kubeblocks"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const kindName = "shakedown"

// local is the record of this machine's one kind cluster. It is saved before the cluster is
// made, so that whatever a crash leaves can be found.
type local struct {
	Source  string          `json:"source"`
	Runtime cluster.Runtime `json:"runtime"`
	// Shape is the --kind-config that it was made from.
	Shape string `json:"shape"`
	// Kept is set if it stays until "down". Otherwise its last user removes it.
	Kept  bool `json:"kept"`
	Ready bool `json:"ready"`
	// Charts names the releases of users' addon charts, and says of each whether it is kept too.
	Charts map[string]bool `json:"charts,omitempty"`

	dir string
}

// readLocal returns the record, whose Source is empty if there is no cluster.
func readLocal() (*local, error) {
	dir, err := cache.Dir("local")
	if err != nil {
		return nil, err
	}
	record := &local{dir: dir}
	data, err := os.ReadFile(record.path())
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err := errors.Join(err, json.Unmarshal(data, record)); err != nil {
		return nil, fmt.Errorf("read %s: %w", record.path(), err)
	}
	return record, nil
}

// lockLocal reads the record under the lock that every change to the local cluster holds.
func lockLocal(ctx context.Context) (record *local, unlock func(), err error) {
	path, err := cache.Dir("local.lock")
	if err != nil {
		return nil, nil, err
	}
	if unlock, err = cache.Lock(ctx, path); err != nil {
		return nil, nil, err
	}
	if record, err = readLocal(); err != nil {
		unlock()
	}
	return record, unlock, err
}

func (l *local) path() string       { return filepath.Join(l.dir, "cluster.json") }
func (l *local) kubeconfig() string { return filepath.Join(l.dir, "kubeconfig") }

// shared is the folder that every node of the published source mounts, for backups.
func (l *local) shared() string { return filepath.Join(l.dir, "shared") }

// users is the lock that every run on the cluster shares.
func (l *local) users() *flock.Flock { return flock.New(l.dir + ".users") }

func (l *local) inUse() bool { return held(l.users()) }

func (l *local) stays() bool { return l.Kept || l.inUse() }

// held reports whether somebody has a lock.
func held(lock *flock.Flock) bool {
	defer lock.Close()
	free, _ := lock.TryLock()
	return !free
}

func (l *local) save() error {
	data, err := json.Marshal(l)
	if err := errors.Join(err, os.MkdirAll(l.dir, 0o700)); err != nil {
		return err
	}
	return atomicwriter.WriteFile(l.path(), data, 0o600)
}

func (l *local) connect() (*kube.Client, error) {
	return kube.Connect(kube.Address{Kubeconfig: l.kubeconfig()})
}

func (l *local) alive(ctx context.Context) bool {
	client, err := l.connect()
	return l.Ready && err == nil && client.Ping(ctx) == nil
}

func (l *local) kind() (cluster.Kind, error) {
	if l.Source == Lab {
		return cluster.NewKind(kindName, l.Runtime), lab.UseEngine()
	}
	return cluster.NewKind(kindName, l.Runtime), nil
}

func (l *local) remove(ctx context.Context) error {
	if l.Source == Published {
		kind := cluster.NewKind(kindName, l.Runtime)
		if nodes, err := kind.Nodes(); err == nil {
			// What the nodes wrote there belongs to root. If this fails, so does its removal below.
			_ = nodes[0].Command("find", provisioner.SharedFolder, "-mindepth", "1", "-delete").Run()
		}
		if err := kind.Delete(l.kubeconfig()); err != nil {
			return err
		}
	}
	if err := errors.Join(lab.Down(ctx), os.RemoveAll(l.dir)); err != nil {
		return err
	}
	*l = local{dir: l.dir}
	return nil
}

// Down removes the local cluster, or what a crash left of it, and reports whether there was one.
func Down(ctx context.Context) (bool, error) {
	record, unlock, err := lockLocal(ctx)
	if err != nil {
		return false, err
	}
	defer unlock()
	if record.inUse() {
		return false, errors.New("a run is using the local cluster: end it first")
	}
	existed := record.Source != ""
	return existed, record.remove(ctx)
}

// chooseSource returns the source of a new local cluster, the engine to run it on, and why.
func chooseSource(ctx context.Context, asked string) (source string, runtime cluster.Runtime, why string, err error) {
	why = "as asked"
	if asked != Lab {
		if runtime = cluster.FindRuntime(ctx); runtime != "" {
			if asked == "" {
				why = "because " + string(runtime) + " answers"
			}
			return Published, runtime, why, nil
		}
		if asked == Published {
			return "", "", "", errors.New("--source published needs a Docker or Podman engine, and none answers")
		}
		why = "because no Docker or Podman engine answers"
	}
	if lacks := lab.Lacks(); len(lacks) > 0 {
		return "", "", "", fmt.Errorf("the lab was chosen %s, but it needs: %s", why, strings.Join(lacks, ", "))
	}
	return Lab, cluster.Docker, why, nil
}

// openLocal reuses the local cluster, or makes one.
func (p *Plan) openLocal(ctx context.Context, log *progress.Log, record *local, keep bool) (*Stack, error) {
	if record.Source != "" && !record.inUse() && (!record.Kept || !record.alive(ctx)) {
		log.Printf("removing a local cluster that an earlier run left behind")
		if err := record.remove(ctx); err != nil {
			return nil, err
		}
	}
	fresh := record.Source == ""
	if fresh && p.PullSecret != "" {
		return nil, errors.New("--image-pull-secret names a Secret, and a new cluster has none: run \"shakedown up\", and create the Secret there")
	}
	if fresh {
		source, runtime, why, err := chooseSource(ctx, p.Source)
		if err != nil {
			return nil, err
		}
		log.Printf("source: %s, %s", source, why)
		record.Source, record.Runtime, record.Shape = source, runtime, cmp.Or(p.KindConfig, DefaultKindConfig)
	} else {
		if p.Source != "" && p.Source != record.Source || p.KindConfig != "" && p.KindConfig != record.Shape {
			return nil, fmt.Errorf("the local cluster has source %s and shape %s: run \"shakedown down\" first", record.Source, record.Shape)
		}
		log.Printf("source: %s, because the local cluster has it", record.Source)
		if client, err := record.connect(); err == nil {
			p.kept = operatorRelease{client, kubeblocks.Namespace, kubeblocks.ReleaseName}
		}
	}
	p.Source = record.Source
	if err := p.check(); err != nil {
		return nil, err
	}
	supply, err := p.gatherAll(ctx, log, p.keptOperators(ctx, record))
	if err != nil {
		return nil, err
	}
	record.Kept = record.Kept || keep
	releases := record.noteCharts(supply, keep)
	if err := record.save(); err != nil {
		return nil, err
	}
	stack, err := p.startLocal(ctx, log, record, supply, releases)
	if err != nil {
		if fresh {
			return nil, errors.Join(err, record.remove(context.WithoutCancel(ctx)))
		}
		return stack, err
	}
	record.Ready = true
	return stack, errors.Join(record.save(), stack.users.RLock())
}

// keptOperators returns the operators that the local cluster has, and that the run takes as they are.
func (p *Plan) keptOperators(ctx context.Context, record *local) map[string]bool {
	keep := map[string]bool{}
	client, err := record.connect()
	if !record.Ready || err != nil || p.PreviousVersion != "" {
		return keep
	}
	for _, name := range presentOperators(ctx, client) {
		keep[name] = !p.asksFor(name) && (name != engines.KubeBlocks || !slices.ContainsFunc(p.LoadImages, isOperatorImage))
	}
	return keep
}

func (p *Plan) startLocal(ctx context.Context, log *progress.Log, record *local, supply *supply, releases []*flock.Flock) (*Stack, error) {
	kind, err := record.kind()
	if err != nil {
		return nil, err
	}
	if !record.Ready {
		log.Printf("creating a kind cluster of %d nodes", len(p.kindConfig.Nodes))
		if err := p.createKind(ctx, record, kind, supply.lab); err != nil {
			return nil, err
		}
	}
	client, err := record.connect()
	if err != nil {
		return nil, err
	}
	if err := p.readPullSecret(ctx, client); err != nil {
		return nil, err
	}
	stack := &Stack{Client: client, Source: record.Source, kind: &kind, users: record.users(), releases: releases}
	for _, lock := range releases {
		if err := lock.RLock(); err != nil {
			return stack, err
		}
	}
	// A run that crashed may have left its chart.
	if err := record.removeIdleCharts(ctx, log, client); err != nil {
		return stack, err
	}
	return stack, p.install(ctx, log, stack, supply)
}

func (p *Plan) createKind(ctx context.Context, record *local, kind cluster.Kind, build *lab.Build) error {
	shared := lab.SharedFolder
	if build == nil {
		shared = record.shared()
		if err := os.MkdirAll(shared, 0o755); err != nil {
			return err
		}
	}
	for i := range p.kindConfig.Nodes {
		mounts := &p.kindConfig.Nodes[i].ExtraMounts
		*mounts = append(*mounts, v1alpha4.Mount{HostPath: shared, ContainerPath: provisioner.SharedFolder})
	}
	nodeImage := p.NodeImage
	if build != nil {
		// The lab names its own image in the configuration.
		nodeImage = ""
		if err := build.Start(ctx, p.kindConfig); err != nil {
			return err
		}
	}
	if err := kind.Create(ctx, p.kindConfig, nodeImage, record.kubeconfig()); err != nil {
		return err
	}
	client, err := record.connect()
	if err != nil {
		return err
	}
	if err := cluster.ReserveProxyCPU(ctx, client); err != nil {
		return fmt.Errorf("configure kube-proxy: %w", err)
	}
	if build == nil {
		return nil
	}
	nodes, err := kind.Nodes()
	if err != nil {
		return err
	}
	return lab.Connect(ctx, client, nodes)
}

// LocalIsUp reports whether there is a local cluster that answers, and stays until "down".
func LocalIsUp(ctx context.Context) bool {
	record, err := readLocal()
	return err == nil && record.Kept && record.alive(ctx)
}
