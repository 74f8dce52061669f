package reportcli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shakedown/shakedown/internal/publish"
	"github.com/shakedown/shakedown/internal/safetext"
	"github.com/shakedown/shakedown/reports"
)

const failuresPerMessage = 10

const uploadHelp = `Upload sends a run to every destination that the environment names.

  SHAKEDOWN_S3_ENDPOINT      S3-compatible storage, such as https://s3.eu-west-1.amazonaws.com
    SHAKEDOWN_S3_BUCKET, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
    SHAKEDOWN_S3_PREFIX, AWS_REGION, AWS_SESSION_TOKEN (optional)
  SHAKEDOWN_PUSHGATEWAY_URL  a Prometheus Pushgateway
  SHAKEDOWN_WEBHOOK_URL      a webhook that takes plain JSON
  SHAKEDOWN_SLACK_URL        a Slack incoming webhook
  SHAKEDOWN_FEISHU_URL       a Feishu bot
    SHAKEDOWN_FEISHU_SECRET (optional)

It is safe to repeat. It exits with 3 if a destination could not be reached, after trying the others.`

func uploadCommand() *cobra.Command {
	var o publish.Options
	command := &cobra.Command{
		Use:   "upload DIR",
		Short: "Send a run to S3, a Pushgateway and webhooks",
		Long:  uploadHelp,
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			publisher, err := publish.FromEnvironment()
			if err != nil {
				return err
			}
			if o.RetryFor <= 0 {
				return errors.New("--retry-for must be above zero")
			}
			o.Dir, o.Out, o.Progress = args[0], command.OutOrStdout(), command.ErrOrStderr()
			if _, err := reports.ReadManifest(o.Dir); err != nil {
				return err
			}
			if o.Report, err = load(o.Dir); err != nil {
				return err
			}
			o.Summary = chatSummary(o.Report)
			o.Trend = publish.Trend{Name: trendName, Runs: trendRuns, Write: func(folder string) (string, error) {
				t, err := readTrend(folder, trendRuns, o.Progress)
				if err != nil {
					return "", err
				}
				return t.write(folder)
			}}
			if err := publisher.Send(command.Context(), o); err != nil {
				return Exit{statusBroken, err}
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.Link, "link", "", "an address for messages to point to; {run} stands for the run's folder in the bucket")
	flags.BoolVar(&o.Again, "again", false, "send messages even if they were sent before")
	flags.DurationVar(&o.RetryFor, "retry-for", time.Minute, "how long to keep retrying each request")
	return command
}

// chatSummary describes a run in a few lines, with its first failures.
func chatSummary(report *reports.Report) publish.Summary {
	t := count(report)
	lines := []string{fmt.Sprintf("Shakedown: %s (%s)", t, setting(report))}
	for _, r := range t.failed[:min(len(t.failed), failuresPerMessage)] {
		lines = append(lines, fmt.Sprintf("• %s: %s", safetext.Line(r.title()), safetext.Line(r.Reason)))
	}
	if more := len(t.failed) - failuresPerMessage; more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return publish.Summary{Passed: len(t.passed), Failed: len(t.failed), Skipped: len(t.skipped), Text: strings.Join(lines, "\n")}
}
