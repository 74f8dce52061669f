package cli

import (
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/internal/env/stack"
)

func upCommand() *cobra.Command {
	var options stack.Options
	var operator operatorName
	var engineNames []string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Make the local cluster, and print the path of its kubeconfig",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := findEngines(engineNames)
			if err != nil {
				return err
			}
			needs := stack.Needs{Operators: []string{string(operator)}}
			if operator == "" || operator == engines.KubeBlocks {
				needs.Addons = addonsOf(chosen)
			} else if _, err := under(operator, chosen, engineNames); err != nil && cmd.Flags().Changed("engine") {
				return err
			}
			plan, err := options.Plan(cmd.Context(), needs)
			if err != nil {
				return err
			}
			log := newLog(cmd)
			opened, err := plan.Open(cmd.Context(), log, true)
			if err != nil {
				return broken(err)
			}
			log.Printf("the cluster is ready, with %s", opened.Operators[0])
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), opened.Client.Address.Kubeconfig)
			return broken(opened.Close(cmd.Context(), log))
		},
	}
	cmd.Flags().StringSliceVar(&engineNames, "engine", []string{"etcd"}, "the engines whose addons to install now; a run adds its own")
	operatorFlag(cmd.Flags(), &operator)
	stackFlags(cmd.Flags(), &options)
	return cmd
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down",
		Short: "Remove the local cluster, and whatever a crash left of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log := newLog(cmd)
			existed, err := stack.Down(cmd.Context())
			switch {
			case err != nil:
				return broken(err)
			case existed:
				log.Printf("removed the local cluster")
			default:
				log.Printf("there is no local cluster")
			}
			return nil
		},
	}
}

func pushCommand() *cobra.Command {
	var arch, binary string
	cmd := &cobra.Command{
		Use:   "push-image NAME",
		Short: "Push Shakedown's own image to a registry, for use with run --image",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := name.NewTag(args[0], name.StrictValidation); err != nil {
				return fmt.Errorf("want REGISTRY/REPOSITORY:TAG: %w", err)
			}
			if err := stack.CheckArch(arch); err != nil {
				return err
			}
			if err := stack.PushImage(cmd.Context(), newLog(cmd), args[0], arch, binary); err != nil {
				return broken(err)
			}
			_, _ = fmt.Fprintln(cmd.OutOrStdout(), args[0])
			return nil
		},
	}
	cmd.Flags().StringVar(&arch, "arch", "amd64", "the nodes' architecture: amd64 or arm64")
	cmd.Flags().StringVar(&binary, "linux-binary", "", binaryUsage)
	return cmd
}
