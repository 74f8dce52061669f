package cli

import (
	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/reports"
	"github.com/shakedown/shakedown/scenario"
)

func checkCommand() *cobra.Command {
	var list selection
	cmd := &cobra.Command{
		Use:   "check DIR",
		Short: "Judge a saved run again, and write its reports again",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, kept, err := rejudge(cmd, args[0], &list)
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
	cmd.Flags().StringVar(&list.knownFailures, "known-failures", "", "a `FILE` of failures that are expected, besides those that the run had")
	return cmd
}

// rejudge applies the known failures that fit the run's engines, charts and operator.
func rejudge(cmd *cobra.Command, dir string, list *selection) (report *reports.Report, kept string, err error) {
	manifest, err := reports.ReadManifest(dir)
	if err != nil {
		return nil, "", err
	}
	var own []scenario.EngineInfo
	for _, share := range manifest.Shares {
		own = append(own, scenario.EngineInfo{Name: share.Engine, Topologies: []scenario.TopologyInfo{{Name: share.Topology}}})
	}
	if err := list.loadKnown(own); err != nil {
		return nil, "", err
	}
	var charts []scenario.Chart
	for _, chart := range manifest.Charts {
		charts = append(charts, scenario.Chart{Name: chart.Name, Version: chart.Version})
	}
	list.warn(cmd.ErrOrStderr())
	return reports.RejudgeWith(dir, func(run history.Run) []history.Known {
		listed := list.known.For(run.Suite, scenario.Scenario{Engine: run.Engine, Topology: run.Topology, Name: run.Scenario})
		for _, known := range listed {
			if known.Chart != "" && len(charts) == 0 {
				cmd.PrintErrf("warning: the run recorded no charts, so the known failure %s, which is for one, is left out\n", known.Link)
			}
		}
		return scenario.Fitting(listed, manifest.OperatorVersion, charts)
	})
}
