package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/shakedown/shakedown/internal/env/stack"
	"github.com/shakedown/shakedown/internal/kube"
)

// sweepLimit keeps a scheduled job from waiting for ever on an API server that has hung.
const sweepLimit = 5 * time.Minute

type cleanupOptions struct {
	age                      time.Duration
	dryRun, removeFinalizers bool
}

func cleanupCommand() *cobra.Command {
	var address kube.Address
	var o cleanupOptions
	cmd := &cobra.Command{
		Use:   "cleanup [--older-than AGE] [--remove-finalizers]",
		Short: "Delete the namespaces that old runs left on an existing cluster",
		Long: "Cleanup deletes the namespaces that runs from any machine made more than AGE ago, and nothing else.\n" +
			"It cannot tell that a run on another machine is still going, so choose an age above that of your longest.\n" +
			"With --remove-finalizers and no age, it deletes nothing, and frees the runs' namespaces that are stuck in Terminating.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.age <= 0 && (!o.removeFinalizers || cmd.Flags().Changed("older-than")) {
				return errors.New("give --older-than an age above zero, such as 24h")
			}
			if address == (kube.Address{}) {
				return errors.New("name the cluster with --kubeconfig or --context")
			}
			client, err := kube.Connect(address)
			if err != nil {
				return err
			}
			return broken(o.clean(cmd.Context(), client, cmd.OutOrStdout()))
		},
	}
	cmd.Flags().DurationVar(&o.age, "older-than", 0, "the least `AGE` of a namespace to delete, such as 90m or 24h")
	cmd.Flags().BoolVar(&o.removeFinalizers, "remove-finalizers", false, "remove the finalizers that still hold a namespace a minute after its deletion")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "only say what would be deleted or removed")
	addressFlags(cmd.Flags(), &address)
	return cmd
}

func (o cleanupOptions) clean(ctx context.Context, client *kube.Client, out io.Writer) error {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format+"\n", args...) }
	sweeping, cancel := context.WithTimeout(ctx, sweepLimit)
	defer cancel()
	// Without an age, only its deletion shows that a namespace's run is over.
	onlyTerminating := o.age == 0
	swept, err := stack.Sweep(sweeping, client, time.Now().Add(-o.age), o.dryRun || onlyTerminating)
	swept = slices.DeleteFunc(swept, func(namespace stack.Swept) bool { return onlyTerminating && !namespace.Terminating })
	for _, namespace := range swept {
		action, hint := "deleting", ""
		if namespace.Terminating {
			action = "still terminating:"
		} else if o.dryRun {
			action = "would delete"
		}
		if namespace.Terminating && !o.removeFinalizers {
			hint = "; if a finalizer holds it, --remove-finalizers frees it"
		}
		say("%s %s, made %s ago%s", action, namespace.Name, duration.HumanDuration(time.Since(namespace.Created)), hint)
	}
	switch {
	case len(swept) > 0 || err != nil:
	case onlyTerminating:
		say("no namespace of a run is terminating")
	default:
		say("no namespace of a run is older than %s", o.age)
	}
	if !o.removeFinalizers {
		return err
	}
	action := "removed"
	if o.dryRun {
		action = "would remove"
	}
	for _, namespace := range swept {
		stuck := stack.FreeNamespace(ctx, client, namespace.Name, o.dryRun, func(r stack.Removal) {
			say("%s %s from %s %s in %s", action, strings.Join(r.Finalizers, ", "), r.Kind, r.Name, namespace.Name)
		})
		if err = errors.Join(err, stuck); stuck == nil && !o.dryRun {
			say("%s is gone", namespace.Name)
		}
	}
	return err
}
