// Package cli is the command line: commands, flags and exit statuses.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/shakedown/shakedown/internal/cli/dbcli"
	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/launch"
	"github.com/shakedown/shakedown/internal/run/progress"
	"github.com/shakedown/shakedown/internal/safetext"
)

// The exit statuses, besides 0.
const (
	exitFailed = 1
	exitUsage  = 2
	exitBroken = 3
)

// refusedOperation names the failed row of a run that has no report.
const refusedOperation = "Run"

// version is set by the linker in a build from a checkout.
var version string

// broken marks an error as the harness's or its cluster's.
func broken(err error) error {
	if err == nil {
		return nil
	}
	return reportcli.Exit{Status: exitBroken, Cause: err}
}

// Main runs a command line and returns the exit status.
func Main(args []string, stdout, stderr io.Writer) (status int) {
	// Go's own status for a panic is that of bad usage.
	defer panics.Catch(func(cause error) {
		_, _ = fmt.Fprint(stderr, "shakedown: ", safetext.Redact(cause.Error()))
		_ = reportcli.Refusal(refusedOperation, "Shakedown panicked; its stack is on stderr").Matrix(stdout, false)
		status = exitBroken
	})
	// client-go logs what it retries; errors that matter reach us as values.
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	// After the first signal, a second one ends the process at once.
	context.AfterFunc(ctx, stop)

	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	status = exitUsage
	if coded := interface{ ExitCode() int }(nil); errors.As(err, &coded) {
		status = coded.ExitCode()
	} else if errors.Is(err, dbcli.ErrFailed) {
		status = exitFailed
	}
	if message := safetext.Redact(err.Error()); message != "" {
		_, _ = fmt.Fprintln(stderr, "shakedown:", message)
		if slices.Contains([]string{"run", "compat", "explore"}, cmd.Name()) {
			_ = reportcli.Refusal(refusedOperation, message).Matrix(stdout, false)
		}
	}
	return status
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "shakedown",
		Short:   "Chaos and regression tests for databases run by KubeBlocks",
		Version: ownVersion(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(runCommand(), checkCommand(), upCommand(), downCommand(), listCommand(), doctorCommand(), pushCommand(), dbcli.NewCommand(), internalCommand())
	root.AddCommand(exploreCommand(), shrinkCommand(), compatCommand((*launch.Run).Execute), cleanupCommand(), nightlyCommand())
	root.AddCommand(reportcli.Commands()...)
	addHelp(root)
	addCompletions(root)
	return root
}

func ownVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		// With no version at all, the flag --version would not exist.
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return version
}

func newLog(cmd *cobra.Command) *progress.Log {
	return progress.New(cmd.ErrOrStderr(), time.Now(), "")
}
