// Package cli is Sluice's command line: its commands, their output, and the exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	_ "github.com/sluice/sluice/internal/endpoint/all" // the schemes that jobs may name
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/pace"
	"github.com/sluice/sluice/internal/words"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailed  = 1 // running again resumes
	exitInvalid = 2 // nothing was written
	exitRejects = 3
	exitBusy    = 4
)

var (
	// errRejects ends a command that finished, and has reported what it set aside.
	errRejects     = errors.New("finished with rejects")
	errInterrupted = errors.New("interrupted; run again to resume")
)

// An app is one invocation.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// progress is standard error, for the lines that may come at any time.
	progress lockedWriter
	envFlag  string
	// parsed is set once the command line has been accepted.
	parsed bool
	// wrote is set once a destination may have changed.
	wrote bool
}

// Main runs the process's command line, and returns its exit code.
func Main() int {
	tuneCollector()
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		stop(errInterrupted)
		<-signals // a second one does not wait for the writes in flight
		os.Exit(exitFailed)
	}()
	return Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
}

// Run runs a command line, and returns its exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, progress: lockedWriter{w: stderr}}
	ctx = pace.WithNotices(ctx, a.notice)
	root := a.rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errRejects):
		return exitRejects
	case !a.parsed:
		fmt.Fprintf(stderr, "sluice: %v\nSee %s --help.\n", fault.Redact(err.Error()), cmd.CommandPath())
		return exitInvalid
	}
	return a.report(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Move business records into Dataverse and SQL databases, fast, without losing or doubling one",
		Version:       version,
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { a.parsed = true },
	}
	root.AddCommand(
		a.runCommand(),
		a.copyCommand(),
		a.checkCommand(),
		a.initCommand(),
		a.rejectsCommand(),
		a.explainCommand(), a.resolveCommand(),
		a.estimateCommand(),
		a.runsCommand(),
		a.linksCommand(),
		a.verifyCommand(),
		a.undoCommand(), a.forgetCommand(),
		a.reportCommand(),
		a.metadataCommand(),
		a.schemaCommand(),
		a.ediCommand(),
		a.mapCommand(),
		a.connectorCommand(),
		a.serveCommand(),
		a.simulateCommand(),
		a.versionCommand(),
	)
	a.environmentFlag(root)
	return root
}

// report prints each of the problems in err, and returns the exit code for the worst.
func (a *app) report(err error) int {
	code := exitInvalid
	for _, problem := range leaves(err) {
		fmt.Fprintln(a.stderr, "sluice:", printableProblem(problem))
		switch class := fault.As(problem).Class; {
		case class == fault.Busy && code != exitFailed:
			code = exitBusy
		case class != fault.Invalid || a.wrote:
			code = exitFailed
		}
	}
	return code
}

// printableProblem keeps a problem to one line, but for what its advice sets out to be copied, such as statements.
func printableProblem(problem error) string {
	text := fault.Redact(problem.Error())
	_, setOut, _ := strings.Cut(fault.Redact(fault.As(problem).Fix), "\n")
	head, found := strings.CutSuffix(text, "\n"+setOut)
	if !found {
		return words.Printable(text)
	}
	text = words.Printable(head)
	for line := range strings.SplitSeq(setOut, "\n") {
		text += "\n" + words.Printable(line)
	}
	return text
}

func leaves(err error) (all []error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	for _, e := range joined.Unwrap() {
		all = append(all, leaves(e)...)
	}
	return all
}
