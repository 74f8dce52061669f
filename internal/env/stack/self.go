package stack

import (
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/internal/env/cache"
	"github.com/shakedown/shakedown/internal/env/command"
	"github.com/shakedown/shakedown/internal/env/image"
	"github.com/shakedown/shakedown/internal/run/progress"
)

const mainPackage = "github.com/shakedown/shakedown/cmd/shakedown"

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}

// provideImage makes sure that the nodes can run Shakedown itself, as observer and provisioner.
func (p *Plan) provideImage(ctx context.Context, log *progress.Log, stack *Stack) error {
	if stack.Image = p.Image; p.Image != "" {
		return nil
	}
	if stack.kind == nil {
		return errors.New("this cluster must pull Shakedown's image: run \"shakedown push-image NAME\", then give --image NAME")
	}
	arch, err := stack.kind.Arch()
	if err != nil {
		return err
	}
	return withOwnImage(ctx, log, p.Binary, p.Main, arch, func(spec image.Spec) error {
		stack.Image = spec.Name
		return stack.kind.LoadMissing(spec.Name, "", func(archive string) error { return image.Save(archive, spec) })
	})
}

// PushImage sends Shakedown's image for an architecture to a registry. binary may be empty.
func PushImage(ctx context.Context, log *progress.Log, name, arch, binary string) error {
	return withOwnImage(ctx, log, binary, "", arch, func(spec image.Spec) error {
		spec.Name = name
		if roots := rootCertificates(); roots != "" {
			spec.Files[rootBundles[0]] = roots
		} else {
			log.Printf("this machine has no file of root certificates, so the image cannot upload over HTTPS; SSL_CERT_FILE can name one")
		}
		return spec.Push(ctx)
	})
}

// rootBundles are where Debian, Red Hat, and Alpine or macOS keep the root certificates.
var rootBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// rootCertificates returns this machine's file of them, or "". The nightly's pod needs it to upload.
func rootCertificates() string {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, rootBundles...) {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// CheckArch refuses an architecture for which we cannot make an image.
func CheckArch(arch string) error {
	if _, ok := machines[arch]; !ok {
		return fmt.Errorf("unknown architecture %q; choose from: amd64, arm64", arch)
	}
	return nil
}

// withOwnImage passes Shakedown's image, named after its content, to use.
func withOwnImage(ctx context.Context, log *progress.Log, binary, program, arch string, use func(image.Spec) error) error {
	if err := CheckArch(arch); err != nil {
		return err
	}
	if binary == "" {
		var err error
		if binary, err = linuxBinary(ctx, log, program, arch); err != nil {
			return err
		}
	}
	files, err := needs(ctx, binary, arch)
	if err != nil {
		return err
	}
	files["/shakedown"] = binary
	file, err := os.Open(binary)
	if err != nil {
		return err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	return use(image.Spec{
		Name: fmt.Sprintf("shakedown.local/shakedown:%.8x", hash.Sum(nil)), Arch: arch, User: "65532:65532",
		Files: files, Entrypoint: []string{"/shakedown"},
	})
}

// needs returns the files that a program needs beside it on Linux of the given architecture, or
// an error if it cannot run there. A plain "go install" links against this machine's C library.
func needs(ctx context.Context, binary, arch string) (map[string]string, error) {
	unfit := fmt.Errorf("%s is not a static program for linux/%s", binary, arch)
	file, err := elf.Open(binary)
	if err != nil {
		return nil, unfit
	}
	defer file.Close()
	dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	switch {
	case file.Machine != machines[arch] || dynamic && runtime.GOOS+"/"+runtime.GOARCH != "linux/"+arch:
		return nil, unfit
	case dynamic:
		return image.Libraries(ctx, "/", binary)
	}
	return map[string]string{}, nil
}

// linuxBinary returns this very program if the nodes can run it. On another system it compiles it
// again: from this release's source, or else the checkout's. A test binary is no shakedown command,
// so it compiles the main package that program names, or else Shakedown's own.
func linuxBinary(ctx context.Context, log *progress.Log, program, arch string) (string, error) {
	self, err := os.Executable()
	info, ok := debug.ReadBuildInfo()
	if ok && info.Path != "" && !strings.HasSuffix(info.Path, ".test") {
		if program = info.Path; err == nil && runtime.GOOS == "linux" && runtime.GOARCH == arch {
			return self, nil
		}
	}
	program = cmp.Or(program, mainPackage)
	dir, err := cache.Dir(fmt.Sprintf("linux-%s-%.4x", arch, sha256.Sum256([]byte(program))))
	if err != nil {
		return "", err
	}
	log.Printf("compiling Shakedown for linux/%s", arch)
	binary := filepath.Join(dir, "shakedown")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, program)
	// Only a binary from "go install ...@version" has a checksum for its own module.
	if ok && info.Main.Sum != "" {
		module := fmt.Sprintf("module build\n\ngo %s\n\nrequire %s %s\n", strings.TrimPrefix(info.GoVersion, "go"), info.Main.Path, info.Main.Version)
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "go.mod"), []byte(module), 0o644)); err != nil {
			return "", err
		}
		build.Dir, build.Args = dir, slices.Insert(build.Args, 2, "-mod=mod")
	}
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch)
	if err := command.Run(build); err != nil {
		return "", fmt.Errorf("the nodes cannot run this binary, and compiling one failed (run from the checkout, or give --linux-binary or --image): %w", err)
	}
	return binary, nil
}
