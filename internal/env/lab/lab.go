// Package lab builds Kubernetes, the operators and small addons of our own from packages, and runs
// them in a private Docker daemon with no route out. It needs no image registry.
package lab

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/command"
	"github.com/shakedown/shakedown/internal/run/progress"
)

//go:embed scripts all:addons defects standins
var files embed.FS

// Versions lists the KubeBlocks releases that the lab can build, the default first.
func Versions() []string { return []string{"1.0.2", "1.0.1"} }

// Lacks lists what keeps this machine from running the lab.
func Lacks() []string {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return []string{"Linux on amd64"}
	}
	var lacks []string
	if os.Geteuid() != 0 {
		lacks = append(lacks, "root")
	}
	for _, program := range []string{"go", "micromamba", "apt-get", "bash", "unshare", "pivot_root", "chroot"} {
		if _, err := exec.LookPath(program); err != nil {
			lacks = append(lacks, program+" on PATH")
		}
	}
	if _, err := os.Stat("/dev/loop-control"); err != nil {
		lacks = append(lacks, "loop devices")
	}
	if _, err := os.Stat("/sys/fs/cgroup/memory/cgroup.procs"); err != nil {
		lacks = append(lacks, "cgroup v1")
	}
	if dir, err := engineDir(); err != nil {
		lacks = append(lacks, fmt.Sprintf("a cache folder (%v)", err))
	} else if len(dir) > maxEngineDir {
		lacks = append(lacks, "a shorter SHAKEDOWN_HOME, to hold a socket")
	}
	return lacks
}

// part is something that the lab builds once and keeps.
type part struct {
	cache.Entry
	// summary tells the user what building it installs.
	summary string
	build   func(ctx context.Context) (string, error)
}

// newPart returns a part that fill builds from the folders of the parts that it needs.
func newPart(name, summary string, inputs []string, needs []part, fill func(ctx context.Context, dir string, needed []string) error) part {
	entry := cache.Entry{Name: name, Inputs: inputs}
	var summaries []string
	for _, need := range needs {
		entry.Inputs = append(entry.Inputs, need.ID())
		if !need.Built() && need.summary != "" {
			summaries = append(summaries, need.summary)
		}
	}
	if summary != "" {
		summaries = append(summaries, summary)
	}
	return part{entry, strings.Join(summaries, "\n"), func(ctx context.Context) (string, error) {
		return entry.Build(ctx, func(dir string) error {
			needed, err := buildAll(ctx, needs)
			if err != nil {
				return err
			}
			return fill(ctx, dir, needed)
		})
	}}
}

// announce says what building the parts will install, each thing once.
func announce(log *progress.Log, parts []part) {
	said := map[string]bool{"": true}
	for _, part := range parts {
		if part.Built() {
			continue
		}
		for line := range strings.SplitSeq(part.summary, "\n") {
			if len(said) == 1 && !said[line] {
				home, _ := cache.Dir()
				log.Printf("the lab will now install, under %s unless it says otherwise:", home)
			}
			if !said[line] {
				log.Printf("  %s", line)
				said[line] = true
			}
		}
	}
}

// unpack copies a folder of the embedded files to dir.
func unpack(folder, dir string) error {
	sub, err := fs.Sub(files, folder)
	if err != nil {
		return err
	}
	return os.CopyFS(dir, sub)
}

// digest identifies the content of embedded files, which can always be read.
func digest(names ...string) []string {
	var digests []string
	for _, name := range names {
		if data, err := files.ReadFile(name); err == nil {
			digests = append(digests, string(data))
			continue
		}
		sub, _ := fs.Sub(files, name)
		sum, _ := cache.Digest(sub)
		digests = append(digests, sum)
	}
	return digests
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	return command.Run(cmd)
}

func archives(dir string) []string {
	found, _ := filepath.Glob(filepath.Join(dir, "*.tar"))
	return found
}
