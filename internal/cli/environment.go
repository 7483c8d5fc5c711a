package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/words"
)

// environmentFlag lets every command that reads a job choose its environment.
func (a *app) environmentFlag(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		a.environmentFlag(cmd)
		if strings.Contains(cmd.Use, " JOB") {
			cmd.Flags().StringVar(&a.envFlag, "env", "", "use the job's environment of this `NAME` (default: $SLUICE_ENV)")
		}
	}
}

func (a *app) environment() string { return cmp.Or(a.envFlag, os.Getenv("SLUICE_ENV")) }

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "write to a protected environment without asking")
}

// confirm asks a person whether to write to a protected environment. Anything but a terminal needs --yes.
func (a *app) confirm(ctx context.Context, j *job.Job, yes bool) error {
	if yes || !j.Environment.Protected {
		return nil
	}
	name := j.Environment.Name
	refused := fault.Invalidf(fault.Pos{}, "environment %s is protected, so nothing was written", name).WithFix("add --yes to write to it")
	if !a.canAsk() {
		return refused
	}
	fmt.Fprintf(a.stderr, "Environment %s is protected. Write to it? [y/N] ", words.Printable(name))
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n') // no answer is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return refused
}

// canAsk reports whether a person is there to answer a question.
func (a *app) canAsk() bool {
	in, isFile := a.stdin.(*os.File)
	return isFile && isTerminal(in)
}
