package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) resolveCommand() *cobra.Command {
	var opts runner.Options
	var side, key, column string
	var all, yes bool
	cmd := &cobra.Command{
		Use:   "resolve JOB SYNC --side SIDE --key VALUE",
		Short: "Settle conflicts of a sync in favour of one side",
		Long:  "Settle conflicts of a sync in favour of one side. The next run writes its values, unless either side has been edited again.",
		Args:  cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if side == "" || (key == "") != all {
				return fault.Invalidf(fault.Pos{}, "resolve needs --side, and either --key or --all")
			}
			j, err := a.load(args, &opts)
			if err != nil {
				return err
			}
			s := j.Sync(args[1])
			if s == nil {
				return fault.NoSuch(fault.Pos{File: j.Pos.File}, "the job", "sync", args[1], j.SyncNames())
			}
			if err := a.confirm(cmd.Context(), j, yes); err != nil {
				return err
			}
			store, err := runner.ReadState(cmd.Context(), j, opts.State)
			if err != nil {
				return err
			}
			defer store.Close()
			picked, err := runner.Resolve(cmd.Context(), store, j, s, side, func(r data.Reject) bool {
				return (all || r.Key == key) && (column == "" || strings.EqualFold(r.Column, column))
			})
			if err != nil {
				return err
			}
			if picked == nil {
				return fault.Invalidf(fault.Pos{}, "sync %s has no such conflict", s.Name).WithFix("sluice rejects lists those that are open")
			}
			fmt.Fprintf(a.stdout, "The next run settles %s in favour of %s.\n", words.Plural(len(picked), "conflict"), side)
			return nil
		},
	}
	cmd.Flags().StringVar(&side, "side", "", "the `SIDE` whose values are to stay")
	cmd.Flags().StringVar(&key, "key", "", "the record's `VALUE` of its pair, as sluice rejects shows it")
	cmd.Flags().StringVar(&column, "column", "", "only the conflicts in this `COLUMN`")
	cmd.Flags().BoolVar(&all, "all", false, "every record's conflicts")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask in a protected environment")
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	return cmd
}
