package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/edi/interchange"
	"github.com/sluice/sluice/internal/endpoint/edi"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) ediCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "edi",
		Short: "Split, check, acknowledge and write EDIFACT and X12 interchanges",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return fault.Invalidf(fault.Pos{}, "edi needs a command").WithFix("use split, check, ack or write, or for a job status, resend, dismiss or adopt")
		},
	}
	cmd.AddCommand(a.ediSplitCommand(), a.ediCheckCommand(), a.ediAckCommand(), a.ediWriteCommand())
	cmd.AddCommand(a.partnerCommands()...)
	return cmd
}

// readingEDI gives a command the flags of those that read interchanges.
func (a *app) readingEDI(cmd *cobra.Command, o *edi.Options, run func(context.Context, *edi.Reader) (edi.Tally, error)) *cobra.Command {
	cmd.Flags().StringVar(&o.Encoding, "encoding", "", "read the files in this `CHARSET`, whatever UNB declares")
	cmd.Flags().BoolVar(&o.Lenient, "lenient", false, "warn of faults in envelopes and messages, and go on")
	return a.withEDIFiles(cmd, o, run)
}

// withEDIFiles opens the files that a command's arguments name, and gives it its exit code.
func (a *app) withEDIFiles(cmd *cobra.Command, o *edi.Options, run func(context.Context, *edi.Reader) (edi.Tally, error)) *cobra.Command {
	cmd.Flags().StringVar(&o.Schema, "schema", "", "the `PATH` of a BizTalk XSD, a file of X12 loops, or a folder of those")
	cmd.Args = cobra.MinimumNArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var err error
		if o.Parts, err = listFiles(cmd.Context(), args); err != nil {
			return err
		}
		o.Stdin = a.stdin
		o.Warn = func(warning string) { fmt.Fprintln(a.stderr, "warning:", words.Printable(warning)) }
		r, err := edi.Open(cmd.Context(), *o)
		if err != nil {
			return err
		}
		defer r.Close()
		tally, err := run(cmd.Context(), r)
		if err == nil && tally.Faulty() {
			return errRejects
		}
		if err != nil {
			return cmp.Or(context.Cause(cmd.Context()), err)
		}
		return nil
	}
	return cmd
}

// listFiles returns the files that some paths name, each once.
func listFiles(ctx context.Context, paths []string) (all []files.Part, err error) {
	here, seen := &job.Job{}, map[string]bool{}
	if here.Dir, err = os.Getwd(); err != nil {
		return nil, err
	}
	for _, path := range paths {
		f := files.File{Path: here.Path(path), Name: job.WithoutQuery(path)}
		if path == files.Stdio {
			f.Name = "stdin"
		}
		parts, err := files.List(ctx, f, false)
		if err == nil && len(parts) == 0 {
			err = f.NotFound()
		}
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			if path := here.Path(part.Name); !seen[path] {
				seen[path], all = true, append(all, part)
			}
		}
	}
	return all, nil
}

func (a *app) ediSplitCommand() *cobra.Command {
	var (
		o   edi.Options
		dir string
	)
	cmd := &cobra.Command{
		Use:   "split FILE...",
		Short: "Write each message as an XML document, in BizTalk's names",
		Long: "Write each message as an XML document in BizTalk's names, or as what a map makes of that: one a line, or as files.\n" +
			"A faulty message is rejected alone. A file with a faulty envelope delivers nothing. - is standard input.",
	}
	cmd.Flags().StringVar(&o.Map, "map", "", "apply this XSLT 1.0 `FILE` to each message")
	cmd.Flags().StringVar(&dir, "out", "", "write a file for each message into `DIR`")
	cmd.Flags().BoolVar(&o.DecimalPoint, "decimal-point", false, "write the decimal comma of a number as a point")
	return a.readingEDI(cmd, &o, func(ctx context.Context, r *edi.Reader) (t edi.Tally, err error) {
		if dir == "" {
			t, err = r.Split(ctx, a.stdout, printProblems(a.stderr))
		} else {
			t, err = splitInto(ctx, r, dir, printProblems(a.stderr))
		}
		if err == nil && (dir != "" || t.Faulty()) {
			printTally(a.stderr, t)
		}
		return t, err
	})
}

func splitInto(ctx context.Context, r *edi.Reader, location string, report func(edi.Problem)) (edi.Tally, error) {
	var stores storage.Group
	defer stores.Close()
	folder, err := edi.OpenFolder(&stores, location)
	if err != nil {
		return edi.Tally{}, err
	}
	return r.SplitInto(ctx, folder, report)
}

func (a *app) ediCheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{Use: "check FILE...", Short: "Validate envelopes and messages, and list every fault"}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts and faults as one JSON object")
	return a.readingEDI(cmd, new(edi.Options), func(ctx context.Context, r *edi.Reader) (edi.Tally, error) {
		if !asJSON {
			t, err := r.Check(ctx, printProblems(a.stdout))
			if err == nil {
				printTally(a.stdout, t)
			}
			return t, err
		}
		faults := []edi.Problem{}
		t, err := r.Check(ctx, func(p edi.Problem) { faults = append(faults, p) })
		if err != nil {
			return t, err
		}
		return t, printJSON(a.stdout, struct {
			edi.Tally
			Faults []edi.Problem `json:"faults"`
		}{t, faults})
	})
}

// referenceFlag adds --reference, and returns the first control number for a standard.
func referenceFlag(cmd *cobra.Command, usage string) func(interchange.Standard) uint64 {
	var given uint64
	cmd.Flags().Func("reference", usage+" (default: from the clock)", func(text string) (err error) {
		given, err = strconv.ParseUint(text, 10, 64)
		if err != nil || given < 1 || given > interchange.MaxReference {
			return errors.New("a control reference is a number from 1, of at most 14 digits")
		}
		return nil
	})
	now := time.Now()
	return func(s interchange.Standard) uint64 {
		if s == interchange.X12 {
			return cmp.Or(given, uint64(now.UnixMilli()/100)%s.Greatest()+1)
		}
		return cmp.Or(given, uint64(now.UnixMicro()/100))
	}
}

func (a *app) ediAckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "ack FILE...", Short: "Acknowledge each interchange, with CONTRL or with 997, 999 and TA1"}
	first := referenceFlag(cmd, "the control reference `N` of the first acknowledgement")
	set := cmd.Flags().String("set", "", "answer X12 with this `SET`, 997 or 999 (default: 999 for a health-care guide, or else 997)")
	return a.readingEDI(cmd, new(edi.Options), func(ctx context.Context, r *edi.Reader) (edi.Tally, error) {
		if *set != "" && *set != "997" && *set != "999" {
			return edi.Tally{}, fault.Invalidf(fault.Pos{}, "--set takes 997 or 999")
		}
		t, err := r.Acknowledge(ctx, a.stdout, first, *set, printProblems(a.stderr))
		if err == nil && t.Faulty() {
			printTally(a.stderr, t)
		}
		return t, err
	})
}

func (a *app) ediWriteCommand() *cobra.Command {
	var (
		o     edi.Options
		style interchange.Style
	)
	cmd := &cobra.Command{
		Use:   "write FILE...",
		Short: "Write XML documents in BizTalk's names as one interchange",
		Long: "Write XML documents, as split gives them or as a map makes them, as one EDIFACT or X12 interchange on standard output.\n" +
			"A file has one document on each line, or is one. If any is faulty, nothing is written. - is standard input.",
	}
	flags, reference := cmd.Flags(), referenceFlag(cmd, "the interchange's control reference `N`")
	sender := flags.String("sender", "", "who sends it, as `ID[:QUALIFIER]`")
	recipient := flags.String("recipient", "", "whom it is for, as `ID[:QUALIFIER]`")
	flags.StringVar(&o.Map, "map", "", "first apply this XSLT 1.0 `FILE` to each document")
	flags.StringVar(&style.Charset, "charset", "", "the character set, by EDIFACT's `NAME` (default: UNOC, and UTF-8 for X12)")
	flags.StringVar(&style.Version, "version", "", "EDIFACT's syntax `VERSION`, or X12's GS08 (default: 3, or what the root element says)")
	flags.StringVar(&style.Group, "group", "", "X12's functional `GROUP`, for a set that is not a usual one")
	flags.BoolVar(&style.Test, "test", false, "mark the interchange as a test")
	return a.withEDIFiles(cmd, &o, func(ctx context.Context, r *edi.Reader) (edi.Tally, error) {
		style.Sender, style.Recipient = interchange.ParseParty(*sender), interchange.ParseParty(*recipient)
		if *sender == "" || *recipient == "" {
			return edi.Tally{}, fault.Invalidf(fault.Pos{}, "an interchange needs --sender and --recipient")
		}
		// Only the documents tell which standard it is.
		if err := style.Check(interchange.EDIFACT); err != nil && style.Check(interchange.X12) != nil {
			return edi.Tally{}, fault.Invalidf(fault.Pos{}, "%v", err)
		}
		t, err := r.Write(ctx, a.stdout, style, reference, printProblems(a.stderr))
		if err == nil && t.Faulty() {
			fmt.Fprintf(a.stderr, "%s, %s rejected; nothing was written\n", words.Plural(t.Messages, "message"), words.Grouped(int64(t.Rejected)))
		}
		return t, err
	})
}

func printProblems(w io.Writer) func(edi.Problem) {
	return func(p edi.Problem) {
		if p.Tolerated {
			fmt.Fprint(w, "warning: ")
		}
		fmt.Fprintln(w, words.Printable(p.String()))
	}
}

func printTally(w io.Writer, t edi.Tally) {
	fmt.Fprintf(w, "%s, %s, %s rejected\n", words.Plural(t.Interchanges, "interchange"), words.Plural(t.Messages, "message"), words.Grouped(int64(t.Rejected)))
	if t.Refused > 0 {
		advice := ""
		if t.Messages > 0 {
			advice = "; --lenient takes the messages all the same"
		}
		fmt.Fprintf(w, "%s refused whole, for a faulty envelope%s\n", words.Plural(t.Refused, "file"), advice)
	}
}
