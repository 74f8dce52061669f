package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os/exec"
	"syscall"
	"time"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/env/command"
)

// answerLimit is how long a node has to run a command, if it is running.
const answerLimit = 5 * time.Second

// kubectl starts a command in a script of hold.
const kubectl = `"$0" exec "$2" kubectl --kubeconfig /etc/kubernetes/admin.conf `

// Node is a node of a kind cluster on this machine.
type Node struct {
	// Runtime is the container engine's program, and Control the name of a control-plane node.
	Runtime, Name, Control string
	// Client is the address of a pod that Isolate spares.
	Client string
}

// hold runs a script's first half at once, and its second when this process lets go or dies.
// The script gets the runtime, the node and the control-plane node as $0, $1 and $2.
func (n Node) hold(ctx context.Context, do, undo string) (release func() error, err error) {
	script := fmt.Sprintf(`trap '' PIPE; if { %s; } >&2; then echo; cat; fi; { %s; } >/dev/null 2>&1`, do, undo)
	shell := exec.Command("sh", "-c", script, n.Runtime, n.Name, n.Control)
	// In a session of its own, no signal to the harness reaches it.
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var complaints bytes.Buffer
	shell.Stderr = &complaints
	keep, unkept := shell.StdinPipe()
	done, unread := shell.StdoutPipe()
	if err := errors.Join(unkept, unread); err != nil {
		return nil, err
	}
	if err := shell.Start(); err != nil {
		return nil, err
	}
	release = func() error {
		if err := errors.Join(keep.Close(), shell.Wait()); err != nil {
			return fmt.Errorf("restore node %s: %w", n.Name, err)
		}
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = done.Close() })()
	if _, err := io.ReadFull(done, make([]byte, 1)); err != nil {
		// The complaints are complete only once the shell has ended.
		unreleased := release()
		return nil, errors.Join(fmt.Errorf("strike node %s: %s", n.Name, bytes.TrimSpace(complaints.Bytes())), unreleased)
	}
	return release, nil
}

func (n Node) inspect(ctx context.Context, field string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	return command.Output(exec.CommandContext(ctx, n.Runtime, "inspect", "--format", "{{"+field+"}}", n.Name))
}

// Pause freezes every process of the node.
func (n Node) Pause(ctx context.Context) (End, error) {
	release, err := n.hold(ctx, `"$0" pause "$1"`, `"$0" unpause "$1"`)
	if err != nil {
		return nil, err
	}
	return once(func(ctx context.Context) (history.Proof, error) {
		state, err := n.inspect(ctx, ".State.Status")
		return history.Proof{Holds: state == "paused", Text: fmt.Sprintf("node %s was %s", n.Name, state)}, errors.Join(err, release())
	}), nil
}

// Restart kills every process of the node, and boots it again at the End.
func (n Node) Restart(ctx context.Context) (End, error) {
	before, err := n.inspect(ctx, ".State.Pid")
	if err != nil {
		return nil, err
	}
	release, err := n.hold(ctx, `"$0" stop --time 0 "$1"`, `"$0" start "$1"`)
	if err != nil {
		return nil, err
	}
	return once(func(ctx context.Context) (history.Proof, error) {
		failed := release()
		after, err := n.inspect(ctx, ".State.Pid")
		return history.Proof{
			Holds: after != before && after != "0", Text: fmt.Sprintf("node %s booted again, its init %s as %s", n.Name, before, after),
		}, errors.Join(failed, err)
	}), nil
}

// Isolate drops all that the node sends, except to its own pods and to the Client. Its kubelet
// and its pods keep running, and neither reaches the API server.
func (n Node) Isolate(ctx context.Context) (End, error) {
	client, err := netip.ParseAddr(n.Client)
	if err != nil || !client.Is4() {
		return nil, fmt.Errorf("%w: a node's partition needs IPv4", ErrUnavailable)
	}
	const rule = `"$0" exec "$1" ip rule `
	release, err := n.hold(ctx,
		rule+`add pref 100 to `+client.String()+` lookup main && `+
			rule+`add pref 101 to "$(`+kubectl+`get node "$1" -o 'jsonpath={.spec.podCIDR}')" lookup main && `+rule+`add pref 102 blackhole`,
		rule+`del pref 102; `+rule+`del pref 101; `+rule+`del pref 100`)
	if err != nil {
		return nil, err
	}
	return once(func(ctx context.Context) (history.Proof, error) {
		ask := kubectl + `get --request-timeout 2s --raw "/api/v1/nodes/$1/proxy/healthz"`
		if exec.CommandContext(ctx, "sh", "-c", ask, n.Runtime, n.Name, n.Control).Run() == nil {
			return history.Proof{Text: "the API server still reached node " + n.Name}, release()
		}
		return history.Proof{Holds: true, Text: "node " + n.Name + " did not answer the API server"}, release()
	}), nil
}

// Drain evicts the node's pods with kubectl, and keeps new ones off it.
func (n Node) Drain(ctx context.Context) (End, error) {
	release, err := n.hold(ctx, kubectl+`drain "$1" --force --ignore-daemonsets --delete-emptydir-data --timeout 2m`, kubectl+`uncordon "$1"`)
	if err != nil {
		return nil, err
	}
	return once(func(context.Context) (history.Proof, error) {
		return history.Proof{Holds: true, Text: "node " + n.Name + " was drained"}, release()
	}), nil
}
