package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/jobfiles"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/state"
	"github.com/sluice/sluice/internal/words"
)

// partnerCommands are the edi commands that work on a job's record of interchanges.
func (a *app) partnerCommands() []*cobra.Command {
	return []*cobra.Command{
		a.ediStatusCommand(),
		a.ediDealCommand("resend", "Have the next run send messages again", "will be sent again by the next run", (*edi.Desk).Resend),
		a.ediDealCommand("dismiss", "Stop reporting messages that were refused, are overdue, or whose rows have changed", "dismissed", (*edi.Desk).Dismiss),
		a.ediAdoptCommand(),
	}
}

// withDesk calls f with the desk of a job whose state is open.
func withDesk(j *job.Job, store *state.Store, f func(*edi.Desk) error) error {
	defer store.Close()
	stores := jobfiles.Stores(j)
	defer stores.Close()
	return f(&edi.Desk{Job: j, Stores: stores, Ledger: runner.Interchanges(store, j)})
}

func (a *app) ediStatusCommand() *cobra.Command {
	var opts runner.Options
	cmd := &cobra.Command{Use: "status JOB", Short: "List the interchanges that await an acknowledgement, are overdue or were refused", Args: cobra.ExactArgs(1)}
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	asJSON := cmd.Flags().Bool("json", false, "print them as a JSON array")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := a.load(args, &opts)
		if err != nil {
			return err
		}
		store, err := runner.ReadState(cmd.Context(), j, opts.State)
		if err != nil {
			return err
		}
		return withDesk(j, store, func(desk *edi.Desk) error {
			open, err := desk.Outstanding(cmd.Context())
			if err == nil {
				err = a.printOutstanding(open, *asJSON)
			}
			if err == nil && slices.ContainsFunc(open, edi.Outstanding.Trouble) {
				return errRejects
			}
			return err
		})
	}
	return cmd
}

func (a *app) printOutstanding(open []edi.Outstanding, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, append([]edi.Outstanding{}, open...))
	}
	if len(open) == 0 {
		fmt.Fprintln(a.stdout, "nothing is outstanding")
	}
	for _, o := range open {
		fmt.Fprintf(a.stdout, "%-8s %s\n", o.State, words.Printable(o.Text))
	}
	return nil
}

func (a *app) ediDealCommand(name, short, done string, deal func(*edi.Desk, context.Context, *job.Transfer, edi.Choice) (int, error)) *cobra.Command {
	var (
		opts   runner.Options
		choice edi.Choice
	)
	cmd := &cobra.Command{Use: name + " JOB TRANSFER", Short: short, Args: cobra.ExactArgs(2)}
	stateFlag(cmd.Flags(), &opts.State, besideJob)
	cmd.Flags().StringArrayVar(&choice.Key, "key", nil, "the message of the row with this `VALUE`; repeat it for a key of several columns")
	cmd.Flags().StringVar(&choice.Reference, "reference", "", "the messages of interchange `N` that have not been accepted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (choice.Key == nil) == (choice.Reference == "") {
			return fault.Invalidf(fault.Pos{}, "%s takes --key or else --reference", name)
		}
		j, err := a.load(args, &opts)
		if err != nil {
			return err
		}
		selected, err := runner.Select(j, opts.Transfers)
		if err != nil {
			return err
		}
		store, err := runner.ReadState(cmd.Context(), j, opts.State)
		if err != nil {
			return err
		}
		return withDesk(j, store, func(desk *edi.Desk) error {
			count, err := deal(desk, cmd.Context(), selected[0], choice)
			if err == nil {
				fmt.Fprintln(a.stdout, words.Plural(count, "message"), done)
			}
			return err
		})
	}
	return cmd
}

func (a *app) ediAdoptCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "adopt JOB [TRANSFER...]",
		Short: "Count the rows that are there now as sent, and go on from the control numbers in the partners' folders",
		Long: "Count the rows that the transfers to partners have now as sent, and send none of them. Go on from the control numbers that\n" +
			"the partners' folders have been sent. Use it when taking over from another system, or when the state was lost or restored.",
		Args: cobra.MinimumNArgs(1),
	}
	stateFlag(cmd.Flags(), &flags.State, besideJob)
	yes := cmd.Flags().Bool("yes", false, "do it; without this, only say how many rows would never be sent")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := a.load(args, &flags.Options)
		if err != nil {
			return err
		}
		selected, err := runner.Select(j, flags.Transfers)
		if err != nil {
			return err
		}
		flags.Transfers, flags.Adopt, flags.Full, flags.DryRun = nil, true, true, !*yes
		for _, t := range selected {
			if t.To.Partner != "" {
				flags.Transfers = append(flags.Transfers, t.Name)
			}
		}
		if flags.Transfers != nil {
			err = a.adoptRows(cmd.Context(), j, flags.Options)
		}
		switch {
		case err != nil:
			return err
		case !*yes:
			return fault.Invalidf(fault.Pos{}, "nothing was changed").WithFix("run it again with --yes; sluice edi resend can then send single rows")
		}
		return a.adoptNumbers(cmd.Context(), j, flags.State)
	}
	return cmd
}

func (a *app) adoptRows(ctx context.Context, j *job.Job, opts runner.Options) error {
	run, err := runner.Prepare(ctx, j, opts)
	if err != nil {
		return err
	}
	defer run.Close()
	summary, err := run.Execute(ctx)
	verb := "now count"
	if opts.DryRun {
		verb = "would count"
	}
	for _, t := range summary.Transfers {
		fmt.Fprintf(a.stdout, "%s: %s %s as sent\n", words.Printable(t.Name), words.Plural(t.Created, "more row"), verb)
	}
	return err
}

func (a *app) adoptNumbers(ctx context.Context, j *job.Job, location string) error {
	store, err := state.Open(ctx, location)
	if err != nil {
		return err
	}
	return withDesk(j, store, func(desk *edi.Desk) error {
		notes, err := desk.AdoptNumbers(ctx)
		for _, note := range notes {
			fmt.Fprintln(a.stdout, words.Printable(note))
		}
		return err
	})
}
