package cli

import (
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/reports"
)

func checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check DIR",
		Short: "Judge a saved run again, and write its reports again",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, kept, err := reports.Rejudge(args[0])
			if err != nil {
				return err
			}
			if kept != "" {
				cmd.PrintErrln("The verdicts have changed. The earlier report is kept as", kept)
			}
			if err := report.Write(args[0]); err != nil {
				return broken(err)
			}
			return conclude(cmd, report)
		},
	}
}
