//go:build servers

package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/internal/env/apt"
	"github.com/shakedown/shakedown/internal/env/maven"
)

// classpath returns the class path of a pinned set of jars, and fetches them and Java if need be.
func classpath(t testing.TB, set string) string {
	t.Helper()
	jars, err := maven.Open(set)
	must(t, err)
	dir, err := jars.Build(t.Context())
	must(t, err, apt.Ensure(t.Context(), func() bool {
		_, err := exec.LookPath("java")
		return err == nil
	}, "default-jre-headless"))
	return filepath.Join(dir, "*")
}

func java(t testing.TB, args []string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command("java", append([]string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}, args...)...)
	cmd.Dir = t.TempDir()
	return cmd
}

// JavaServer is a server that can be started again, with its data and addresses.
type JavaServer struct {
	*Server

	args  []string
	ready func(*Server) error
}

func startJava(t testing.TB, name, address string, ready func(*Server) error, args []string) *JavaServer {
	t.Helper()
	s := &JavaServer{&Server{Name: name, Address: address}, args, ready}
	s.Start(t)
	return s
}

// Shutdown ends the server in a controlled way. Stop kills it.
func (s *JavaServer) Shutdown(t testing.TB) {
	t.Helper()
	must(t, s.cmd.Process.Signal(syscall.SIGTERM))
	Eventually(t, func() error {
		select {
		case <-s.exited:
			return nil
		default:
			return fmt.Errorf("%s is still running", s.Name)
		}
	})
}

// Start starts a server that has ended. It ends again with t.
func (s *JavaServer) Start(t testing.TB) {
	t.Helper()
	s.Server = start(t, s.Name, s.Address, java(t, s.args), os.Kill)
}

// Await waits until the server serves.
func (s *JavaServer) Await(t testing.TB) {
	t.Helper()
	s.await(t, func() error { return s.ready(s.Server) })
}

// Restart kills the server if it runs, starts it, and waits until it serves.
func (s *JavaServer) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	s.Start(t)
	s.Await(t)
}
