package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/cronjob"
	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/publish"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

// night is the work of one pod of the nightly's Job.
type night struct {
	namespace, name, link string
	index                 int
	noUpload              bool
	cleanupAge            time.Duration

	job cronjob.Job
	// dir is the pod's own folder, and kubeconfig names its cluster.
	dir, kubeconfig string
	stdout, stderr  io.Writer
}

func nightlyCommand() *cobra.Command {
	var n night
	cmd := &cobra.Command{
		Use:   "nightly --namespace NAMESPACE --job NAME --index I -- [flags of run]",
		Short: "Work as one pod of the nightly CronJob",
		Long: "Nightly is the command of the pods in deploy/cronjob.yaml, and tests the cluster that they run in.\n" +
			"In a Job of N+1 pods, those with index 1 to N each run one share, and send it to the pod with index 0.\n" +
			"That pod merges the shares, uploads the result, and exits with the status of merge.",
		Example: "  shakedown nightly --namespace shakedown --job nightly-1 --index 2 -- --matrix matrix.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if n.namespace == "" || n.name == "" || !cmd.Flags().Changed("index") {
				return errors.New("give --namespace, --job and --index, as deploy/cronjob.yaml does")
			}
			if _, err := publish.FromEnvironment(); err != nil && !n.noUpload {
				return fmt.Errorf("%w; with --no-upload, the results are only in the log", err)
			}
			n.stdout, n.stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
			if err := n.connect(cmd.Context()); err != nil {
				return err
			}
			if n.index != cronjob.Collector {
				return n.runPart(cmd.Context(), args)
			}
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", cronjob.Port))
			if err != nil {
				return broken(err)
			}
			return n.collect(cmd.Context(), listener)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&n.namespace, "namespace", "", "the Job's `NAMESPACE`")
	flags.StringVar(&n.name, "job", "", "the Job's `NAME`")
	flags.IntVar(&n.index, "index", 0, "this pod's completion index")
	flags.StringVar(&n.link, "link", "", "an address for messages to point to, as for upload")
	flags.BoolVar(&n.noUpload, "no-upload", false, "only print the merged matrix")
	flags.DurationVar(&n.cleanupAge, "cleanup-older-than", 0, "also run cleanup with this `AGE`")
	return cmd
}

// connect reads the Job with the pod's service account.
func (n *night) connect(ctx context.Context) (err error) {
	if n.dir, err = os.MkdirTemp("", "nightly-"); err != nil {
		return broken(err)
	}
	n.kubeconfig = filepath.Join(n.dir, "kubeconfig")
	if err := kube.WritePodKubeconfig(n.kubeconfig); err != nil {
		return errors.Join(fmt.Errorf("nightly works only in a pod that has a service account: %w", err), os.RemoveAll(n.dir))
	}
	client, err := kube.Connect(kube.Address{Kubeconfig: n.kubeconfig})
	if err != nil {
		return broken(err)
	}
	n.job = cronjob.Job{Client: client, Dial: func(ctx context.Context, pod string) (net.Conn, error) {
		tunnel := client.Tunnel(n.namespace, pod, cronjob.Port)
		context.AfterFunc(ctx, tunnel.Close)
		return tunnel.Dial(ctx)
	}}
	err = kube.Await(ctx, time.Minute, func(ctx context.Context) (err error) {
		n.job.Job, err = client.BatchV1().Jobs(n.namespace).Get(ctx, n.name, metav1.GetOptions{})
		return err
	})
	if err != nil {
		return broken(fmt.Errorf("read the Job: %w", err))
	}
	if n.index < 0 || n.index > n.job.Parts() {
		return fmt.Errorf("--index must be from 0 to %d", n.job.Parts())
	}
	return n.job.Check()
}

// runPart succeeds if the collector has the results, whatever they are. The verdict is the collector's.
func (n *night) runPart(ctx context.Context, args []string) error {
	dir := cronjob.PartDir(n.dir, n.index)
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	deadline, _ := n.job.Deadlines()
	defer time.AfterFunc(time.Until(deadline), interrupt).Stop()

	args, err := n.runArgs(args, dir)
	if err == nil {
		err = n.call(running, runCommand(), args...)
	}
	if running.Err() != nil && ctx.Err() == nil {
		_, _ = fmt.Fprintln(n.stderr, "the run was interrupted, because nine tenths of the Job's activeDeadlineSeconds had passed")
	}
	if _, unread := reports.ReadManifest(dir); unread != nil && err != nil {
		problem := fmt.Sprintf("part %d could not start: %v", n.index, err)
		if err := cronjob.WriteProblem(dir, problem); err != nil {
			return broken(err)
		}
	}
	n.warn(err)
	// A pod that is being deleted still sends what it has.
	return broken(n.job.Send(context.WithoutCancel(ctx), n.index, dir))
}

// runArgs adds to the user's flags of run those that follow from the Job.
func (n *night) runArgs(args []string, dir string) ([]string, error) {
	run := runCommand()
	if err := run.ParseFlags(args); err != nil {
		return nil, err
	}
	for _, flag := range []string{"share", "out", "kubeconfig", "context"} {
		if run.Flags().Changed(flag) {
			return nil, fmt.Errorf("leave out --%s, which follows from the Job", flag)
		}
	}
	// The collector expects a run from every part, and a pod has no saved one.
	if run.Flags().Changed("dry-run") || run.Flags().Changed("rerun-failed") {
		return nil, errors.New("--dry-run and --rerun-failed do not work in the Job: use them with \"shakedown run\"")
	}
	// Runs take turns through a locked file, which pods do not share.
	for _, flag := range []string{"allow-disruption", "allow-install", "allow-upgrade"} {
		if allowed, _ := run.Flags().GetBool(flag); allowed && n.job.Concurrent() {
			return nil, fmt.Errorf("--%s would let one part disturb another: set the Job's parallelism to 2, so that they run one at a time", flag)
		}
	}
	pod := n.job.Spec.Template.Spec
	own := []string{"--kubeconfig", n.kubeconfig, "--out", dir, "--share", fmt.Sprintf("%d/%d", n.index, n.job.Parts()), "--image", pod.Containers[0].Image}
	if len(pod.ImagePullSecrets) > 0 {
		own = append(own, "--image-pull-secret", n.job.Namespace+"/"+pod.ImagePullSecrets[0].Name)
	}
	return append(own, args...), nil
}

func (n *night) collect(ctx context.Context, listener net.Listener) error {
	if n.cleanupAge != 0 {
		n.warn(n.call(ctx, cleanupCommand(), "--kubeconfig", n.kubeconfig, "--older-than", n.cleanupAge.String()))
	}
	_, _ = fmt.Fprintf(n.stderr, "waiting for the parts, of which there are %d\n", n.job.Parts())
	parts, err := n.job.Collect(ctx, listener, n.dir)
	if err != nil {
		return broken(err)
	}
	ctx = context.WithoutCancel(ctx)
	merged := filepath.Join(n.dir, "merged")
	verdict := n.call(ctx, reportCommand("merge"), append([]string{merged}, parts...)...)
	if n.noUpload {
		return verdict
	}
	return errors.Join(verdict, broken(n.call(ctx, reportCommand("upload"), merged, "--link="+n.link)))
}

// call runs another of Shakedown's commands in this process.
func (n *night) call(ctx context.Context, cmd *cobra.Command, args ...string) error {
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetOut(n.stdout)
	cmd.SetErr(n.stderr)
	return cmd.ExecuteContext(ctx)
}

// warn logs an error that does not decide the pod's exit status.
func (n *night) warn(err error) {
	if err != nil && err.Error() != "" {
		_, _ = fmt.Fprintln(n.stderr, "shakedown:", safetext.Redact(err.Error()))
	}
}

func reportCommand(name string) *cobra.Command {
	all := reportcli.Commands()
	return all[slices.IndexFunc(all, func(cmd *cobra.Command) bool { return cmd.Name() == name })]
}
