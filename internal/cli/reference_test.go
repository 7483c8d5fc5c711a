package cli

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/manual"
)

// A chapter is some commands, each with the page that says more about it.
type chapter struct {
	title    string
	commands [][2]string
}

var chapters = []chapter{
	{"Loading", [][2]string{{"run", "jobs.md"}, {"copy", ""}, {"check", ""}, {"rejects", "results.md#rejects"}, {"runs", ""}, {"resolve", "two-way.md#conflicts"}, {"forget", "state.md#forget"}}},
	{"Migrating", [][2]string{
		{"init", "proving.md#init"},
		{"estimate", "proving.md#estimate"},
		{"metadata", "proving.md#rehearsing-with-your-own-tables"},
		{"verify", "proving.md#verify"},
		{"explain", "proving.md#explain"},
		{"undo", "proving.md#undo"},
		{"report", "proving.md#report"},
		{"links", "links.md#exporting-the-pairs"},
	}},
	{"Staying up", [][2]string{{"serve", "serve.md"}, {"connector", "connector.md"}, {"simulate", "simulator.md"}}},
	{"EDI and maps", [][2]string{
		{"edi check", "edifact.md#faults"},
		{"edi split", "edifact.md#commands"},
		{"edi ack", "edifact.md#acknowledgements"},
		{"edi write", "edifact.md#writing"},
		{"edi status", "partners.md#once-and-in-sequence"},
		{"edi resend", "partners.md#once-and-in-sequence"},
		{"edi dismiss", "partners.md#once-and-in-sequence"},
		{"edi adopt", "partners.md#when-the-state-is-lost"},
		{"map", "xslt.md"},
	}},
	{"Setting up", [][2]string{{"schema", "../guides/install.md#editing-jobs"}, {"version", ""}}},
}

const referenceIntro = `# Commands

` + manual.Notice + `

` + "`sluice COMMAND --help` prints the same text. [Results](results.md) has the exit codes and the output.\n\n"

func TestTheReferenceIsCurrent(t *testing.T) {
	unlisted := commandsUnder(new(app).rootCommand())
	shared := unlisted["run"].Flags()
	sharedRows := []string{flagRow(shared.Lookup("env")), flagRow(shared.Lookup("state"))}

	var contents, sections strings.Builder
	for _, c := range chapters {
		var links []string
		for _, entry := range c.commands {
			name, more := entry[0], entry[1]
			writeCommand(&sections, unlisted[name], more, sharedRows)
			delete(unlisted, name)
			links = append(links, fmt.Sprintf("[`%s`](#%s)", name, strings.ReplaceAll(name, " ", "-")))
		}
		fmt.Fprintf(&contents, "| %s | %s |\n", c.title, strings.Join(links, ", "))
	}
	for name := range unlisted {
		t.Errorf("sluice %s is in no chapter", name)
	}
	manual.Current(t, "docs/reference/commands.md", referenceIntro+
		"| For | Commands |\n|---|---|\n"+contents.String()+
		"\nEvery command that takes a job has `--env`, and all but `metadata` have `--state`:\n"+flagTable(sharedRows)+
		sections.String())
}

// commandsUnder returns the commands that have none under them, by names such as "edi split".
func commandsUnder(parent *cobra.Command) map[string]*cobra.Command {
	if !parent.HasSubCommands() {
		return map[string]*cobra.Command{strings.TrimPrefix(parent.CommandPath(), "sluice "): parent}
	}
	all := map[string]*cobra.Command{}
	for _, cmd := range parent.Commands() {
		maps.Copy(all, commandsUnder(cmd))
	}
	return all
}

func writeCommand(b *strings.Builder, cmd *cobra.Command, more string, sharedRows []string) {
	fmt.Fprintf(b, "\n## %s\n\n    %s\n\n", strings.TrimPrefix(cmd.CommandPath(), "sluice "), strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	// Help sets a list apart by indenting it, and Markdown needs more for that.
	list := regexp.MustCompile(`(?m)(^  .*\n)+`)
	text := list.ReplaceAllStringFunc(cmp.Or(cmd.Long, cmd.Short+"."), func(lines string) string { return "\n```\n" + lines + "```\n" })
	b.WriteString(text)
	if more != "" {
		fmt.Fprintf(b, " [More](%s).", more)
	}
	b.WriteString("\n")
	if cmd.Example != "" {
		fmt.Fprintf(b, "\n```\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(cmd.Example), "\n  ", "\n"))
	}
	var rows []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if row := flagRow(f); !f.Hidden && !slices.Contains(sharedRows, row) {
			rows = append(rows, row)
		}
	})
	b.WriteString(flagTable(rows))
}

func flagTable(rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + strings.Join(rows, "")
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + strings.Replace(value, "string", "VALUE", 1))
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		usage += " (default: " + f.DefValue + ")"
	}
	escape := strings.NewReplacer("|", `\|`).Replace
	return fmt.Sprintf("| `%s` | %s |\n", escape(name), escape(strings.ToUpper(usage[:1])+usage[1:]))
}
