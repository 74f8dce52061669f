package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/cli/reportcli"
	"github.com/shakedown/shakedown/internal/env/stack"
)

func doctorCommand() *cobra.Command {
	var options stack.Options
	var operator operatorName
	var engineNames []string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine, or an existing cluster, lacks",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := findEngines(engineNames)
			if err != nil {
				return err
			}
			plan, err := options.Plan(cmd.Context(), stack.Needs{Operators: []string{string(operator)}})
			if err != nil {
				return err
			}
			var verdict error
			for _, finding := range plan.Diagnose(cmd.Context(), chosen, operator == "") {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "%-8s %s\n", finding.Level, finding.Text)
				if finding.Level == stack.Missing {
					verdict = reportcli.Exit{Status: exitBroken}
				}
			}
			return verdict
		},
	}
	cmd.Flags().Var(&operator, "operator", "the `NAME` of the operator that the cluster must have (default: report on those that it has)")
	cmd.Flags().StringSliceVar(&engineNames, "engine", nil, "the engines whose addons the cluster must have (default: report on all)")
	cmd.Flags().StringVar(&options.Source, "source", "", "published or lab (default: as for run)")
	addressFlags(cmd.Flags(), &options.Existing)
	cmd.Flags().StringVar(&options.PullSecret, "image-pull-secret", "", "check that the existing cluster has the pull secret `[NAMESPACE/]NAME`")
	return cmd
}
