package lab

import (
	"context"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shakedown/shakedown/internal/env/apt"
	"github.com/shakedown/shakedown/internal/env/conda"
	"github.com/shakedown/shakedown/internal/env/gotool"
)

const (
	kubernetesVersion = "1.34.3"
	debianRelease     = "bookworm"
	debianKeyring     = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// buildAll builds parts side by side, since some wait for the network and some for the CPU.
func buildAll(ctx context.Context, parts []part) ([]string, error) {
	dirs := make([]string, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	for i, part := range parts {
		group.Go(func() (err error) {
			dirs[i], err = part.build(ctx)
			return err
		})
	}
	return dirs, group.Wait()
}

// debianTree is a minimal Debian system with the given packages.
func debianTree(name, holds string, packages ...string) part {
	summary := "Debian " + debianRelease + " with " + holds
	if !canBootstrap() {
		summary = "mmdebstrap and debian-archive-keyring, on this machine itself, with apt-get\n" + summary
	}
	return newPart(name, summary, append([]string{debianRelease}, packages...), nil, func(ctx context.Context, dir string, _ []string) error {
		if err := apt.Ensure(ctx, canBootstrap, "mmdebstrap", "debian-archive-keyring"); err != nil {
			return err
		}
		args := []string{"--variant=minbase", "--include=" + strings.Join(packages, ","), debianRelease, dir}
		if mirror := os.Getenv("SHAKEDOWN_DEBIAN_MIRROR"); mirror != "" {
			args = append(args, mirror)
		}
		// Its mounts must not outlive it if it is killed.
		return run(ctx, dir, "unshare", append([]string{"--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "mmdebstrap"}, args...)...)
	})
}

func canBootstrap() bool {
	_, missing := exec.LookPath("mmdebstrap")
	_, untrusted := os.Stat(debianKeyring)
	return missing == nil && untrusted == nil
}

// baseSystem serves both as the private Docker daemon's system and as the base of the nodes.
func baseSystem() part {
	return debianTree("debian", "Docker, containerd, runc, systemd and the CNI plugins",
		"systemd", "systemd-sysv", "dbus", "conntrack", "iptables", "nftables", "iproute2", "ethtool", "util-linux",
		"mount", "kmod", "libseccomp2", "pigz", "ca-certificates", "curl", "jq", "procps", "containerd", "runc",
		"containernetworking-plugins", "xfsprogs", "docker.io", "socat", "busybox-static", "bash-static")
}

func kubernetesPrograms() part {
	packages := []string{"kubernetes-server=" + kubernetesVersion, "kubernetes-client=" + kubernetesVersion, "coredns=1.8.4"}
	summary := "Kubernetes " + kubernetesVersion + " and CoreDNS, from conda-forge"
	return newPart("kubernetes", summary, packages, nil, func(ctx context.Context, dir string, _ []string) error {
		if err := conda.Install(ctx, dir, "env", packages...); err != nil {
			return err
		}
		return os.Symlink("env/bin", dir+"/bin")
	})
}

// condaTree is a file system that holds one package of conda-forge's, in /usr/local.
func condaTree(name, spec string) part {
	return newPart(name, spec+", from conda-forge", []string{spec}, nil, func(ctx context.Context, dir string, _ []string) error {
		return conda.Install(ctx, dir, "usr/local", "--relocate-prefix", "/usr/local", spec)
	})
}

// module returns one of the pinned modules that are built into this binary.
func module(name string) gotool.Module {
	pinned, err := gotool.Open(name)
	if err != nil {
		panic(err)
	}
	return pinned
}

func goPrograms(name, summary string) part {
	pinned := module(name)
	return part{pinned.Entry(), summary + ", compiled from its Go module", pinned.Build}
}

func etcdPrograms() part { return goPrograms("etcd", "etcd "+etcdVersion) }
