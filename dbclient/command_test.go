//go:build unix

package dbclient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/shakedown/shakedown/dbclient"
	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/dbclient/driver/drivertest"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/test/testserver"
)

// execLocally stands in for the API server. As there, the program leads a process group, and ends
// only because its input does. It finds its pod's name in $POD.
func execLocally(environment ...string) driver.Exec {
	return func(_ context.Context, pod, _ string, stdin io.Reader, stdout io.Writer, command ...string) error {
		cmd := exec.Command(command[0], command[1:]...)
		cmd.Env, cmd.Stdout, cmd.SysProcAttr = append(append(os.Environ(), "POD="+pod), environment...), stdout, &syscall.SysProcAttr{Setpgid: true}
		input, err := cmd.StdinPipe()
		if err != nil {
			return err
		}
		go func() {
			_, _ = io.Copy(input, stdin)
			_ = input.Close()
		}()
		return cmd.Run()
	}
}

func TestCommandsOfTheEtcdExample(t *testing.T) {
	t.Parallel()
	engine, err := engines.Load("../examples/engines/etcdctl.yaml")
	must(t, err)
	commands := engine.Topologies[0].Commands
	commands.Rate = 20
	servers := testserver.Etcd(t, 3, testserver.Options{})
	admin, members := testserver.EtcdClient(t, servers[0], testserver.Options{}), membersOf(servers...)
	target := dbclient.Target{
		Driver: driver.CommandDriver, Address: servers[0].Address, Rate: 20, Entry: part, Commands: commands,
		Exec: execLocally("PATH=" + filepath.Dir(testserver.Tool(t, "etcd", "etcdctl")) + ":" + os.Getenv("PATH")),
	}
	drivertest.Run(t, drivertest.Database{
		Target: target, Members: members,
		Set:    func(key, value string) error { _, err := admin.Put(t.Context(), key, value); return err },
		Remove: func(key string) error { _, err := admin.Delete(t.Context(), key); return err },
	})

	status, err := admin.Status(t.Context(), servers[0].Address)
	must(t, err)
	f := newFixture(t, target, members...)
	version, err := f.Setting(t.Context(), members[1], "")
	must(t, err)
	equal(t, "version", version, status.Version)
	f.Start()
	f.AwaitViews(func(views map[string]history.Probe) bool {
		leader, replicas := views[members[0].Pod].Leader, 0
		for _, view := range views {
			if view.Role == history.Replica && view.Leader == leader {
				replicas++
			}
		}
		return replicas == 2 && views[leader].Role == history.Primary
	})
}

// scripted is a cluster of two pods that has no server, only commands. Nothing dials its addresses.
func scripted(commands driver.Commands, environment ...string) (dbclient.Target, []dbclient.Member) {
	commands.Rate = 20
	return dbclient.Target{Driver: driver.CommandDriver, Address: "service:1", Rate: 20, Commands: &commands, Exec: execLocally(environment...)},
		[]dbclient.Member{{Pod: "a", UID: "uid-a", Address: "127.0.0.1:1", Data: true}, {Pod: "b", UID: "uid-b", Address: "127.0.0.2:1", Data: true}}
}

func TestOutcomesOfCommands(t *testing.T) {
	t.Parallel()
	const password = `p$(echo x) 'w" \n`
	for _, c := range []struct{ write, outcomes, problem string }{
		{`[ "$HOST $PORT $DB_USER" = "service 1 me" ]; cat`, "aa", ""},
		{"exit 3", "ff", "the write command exited with status 3: it printed nothing"},
		{"echo out; echo first >&2; echo last >&2; false; true", "uu", "status 1: last"},
		{`printf '%s\n' "wrong: $DB_PASSWORD"; exit 1`, "uu", "wrong: "},
		{"kill -KILL -$$", "uu", "killed"},
		{"if", "uu", "exited with status"},
		// The commands move on from a pod that cannot reach the Service.
		{`[ "$POD" = b ]`, "uaa", "status 1"},
	} {
		target, members := scripted(driver.Commands{Write: c.write, Refused: 3})
		target.Access = map[string]dbclient.Access{part: {User: "me", Password: password}}
		outcomes, problem := newFixture(t, target, members...).Attempt(len(c.outcomes))
		if outcomes != c.outcomes || !strings.Contains(problem, c.problem) || strings.Contains(problem, "'w") {
			t.Errorf("%s: the outcomes are %q, with error %q", c.write, outcomes, problem)
		}
	}
}

func TestKeysStayTextAndShellsAreKept(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "store")
	must(t, os.WriteFile(store, nil, 0o600))
	target, members := scripted(driver.Commands{
		Write: `printf '%s\t%s\n' "$KEY" "$VALUE" >>"$STORE"`, Read: `awk 'index($0, ENVIRON["PREFIX"]) == 1' "$STORE"`, Role: "echo primary",
	}, "STORE="+store)
	target.Keys = history.Keys{Prefix: "$(exit);`exit`'\"\\*", ValueSize: 8}
	var execs atomic.Int32
	local := target.Exec
	target.Exec = func(ctx context.Context, pod, container string, stdin io.Reader, stdout io.Writer, command ...string) error {
		if execs.Add(1); pod == "a" {
			return errors.New("the container is not running")
		}
		return local(ctx, pod, container, stdin, stdout, command...)
	}
	f := newFixture(t, target, members...)
	f.WantOutcomes("faaaa")
	f.SetMembers(members[1:])
	f.WantIntact(history.Span{1, 5})
	equal(t, "execs", execs.Load(), int32(2))
}

func TestACommandThatHangsIsUnknownAndIsEnded(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "pid")
	target, members := scripted(driver.Commands{Write: `sh -c 'echo $$ >"$FILE"; exec sleep 600' | cat`}, "FILE="+file)
	newFixture(t, target, members...).WantOutcomes("u")
	text, err := os.ReadFile(file)
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	testserver.Eventually(t, func() error {
		if syscall.Kill(pid, 0) == nil {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

func TestRolesFromCommands(t *testing.T) {
	t.Parallel()
	for said, want := range map[string]history.Probe{
		"Replica":           {Role: history.Replica, Leader: "a"},
		"replica b.db.svc":  {Role: history.Replica, Leader: "b"},
		"replica 127.0.0.1": {Role: history.Replica, Leader: "a"},
		"replica elsewhere": {Role: history.Replica, Leader: "a server that is no member"},
		"primary":           {Role: history.Primary, Leader: "b"},
		"follower":          {Error: "the role command must print primary or replica, and printed: follower"},
	} {
		target, members := scripted(driver.Commands{Role: `if [ "$POD" = a ]; then echo primary; else echo "$SAID"; fi`}, "SAID="+said)
		f := newFixture(t, target, members...)
		stop := f.Start()
		want.Pod = "b"
		f.AwaitExactViews(history.Probe{Pod: "a", Role: history.Primary, Leader: "a"}, want)
		stop()
	}
}

func TestAComplaintOfTheReadCommandIsNotAnEmptyCopy(t *testing.T) {
	t.Parallel()
	target, members := scripted(driver.Commands{Role: "echo primary", Read: `case $PREFIX in _*) echo "$PREFIX marker" ;; *) echo "ERROR busy" ;; esac`})
	if problem := newFixture(t, target, members[0]).Copies(0, catchUp)[0].Error; !strings.Contains(problem, "ERROR busy") {
		t.Errorf("the error is %q", problem)
	}
	target.Commands = nil
	if _, err := dbclient.New(target, nil); err == nil || !strings.Contains(err.Error(), "needs an engine file") {
		t.Errorf("with no commands, the error is %v", err)
	}
}
