package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/serve"
)

func (a *app) serveCommand() *cobra.Command {
	var listen, location, cert, key string
	cmd := &cobra.Command{
		Use:   "serve JOB...",
		Short: "Run jobs on their schedules, with a console and metrics",
		Long: `Run jobs on their schedules, with a console and metrics. It prints the console's URL, and logs JSON to standard error.

Given --state postgres://..., any number of workers share the jobs.
An address that is not loopback needs a token in SLUICE_TOKEN.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log := slog.New(slog.NewJSONHandler(a.stderr, nil))
			ctx := pace.WithNotices(cmd.Context(), func(notice string) { log.Warn(notice) })
			server, err := serve.Open(ctx, serve.Config{
				Files: args, Environment: a.environment(), State: func(j *job.Job) string { return stateOf(j, location) },
				Listen: listen, Token: os.Getenv("SLUICE_TOKEN"), Cert: cert, Key: key, Log: log,
			})
			if err != nil {
				return err
			}
			defer server.Close()
			fmt.Fprintln(a.stdout, server.URL())
			return server.Run(ctx)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8080", "the `ADDRESS` of the console; port 0 takes any that is free")
	cmd.Flags().StringVar(&cert, "tls-cert", "", "serve HTTPS with the certificate in this `FILE`, in PEM")
	cmd.Flags().StringVar(&key, "tls-key", "", "the `FILE` with the certificate's private key, in PEM")
	stateFlag(cmd.Flags(), &location, besideJob)
	return cmd
}
