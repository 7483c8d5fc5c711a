package cli

import (
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/draft"
	"github.com/sluice/sluice/internal/endpoint/dataverse/environment"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/runner"
)

func (a *app) initCommand() *cobra.Command {
	var o draft.Options
	var out string
	cmd := &cobra.Command{
		Use:   "init FROM TO",
		Short: "Print a draft job for a file, a folder or a database",
		Long: "Print a draft job. It reads every row, proposes keys and types that lose nothing, matches columns by name and label,\n" +
			"turns foreign keys into references, and lists the rest in comments. It writes nothing to the destination.",
		Example: `  sluice init sqlite:northwind.db 'postgres://loader:${PASSWORD}@localhost/dw' --out job.yaml
  sluice init export/ dataverse://contoso.crm4.dynamics.com --table Customers=account`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if _, err := os.Stat(out); err == nil {
				return fault.Invalidf(fault.Pos{}, "%s exists, and may hold your edits", out).WithFix("remove it, or name another file")
			}
			if out != "" {
				if o.Dir, err = filepath.Abs(filepath.Dir(out)); err != nil {
					return err
				}
			}
			if out != "" && out != "-" {
				o.SaveMap = func(name string, rows []valuemap.Row) (string, error) { return a.saveDraftedMap(o.Dir, name, rows) }
			}
			var opts runner.Options
			a.connect(&opts)
			return a.writeOut(out, func(w io.Writer) error {
				text, err := runner.Draft(cmd.Context(), args[0], args[1], o, opts)
				if err == nil {
					_, err = w.Write(text)
				}
				return err
			})
		},
	}
	cmd.Flags().StringSliceVar(&o.Tables, "table", nil, "where rows go, as `SOURCE=TABLE`, or TABLE for one source (default: by name)")
	cmd.Flags().StringSliceVar(&o.FromTables, "from-table", nil, "the source's `TABLES` to take (default: all)")
	fileFlags(cmd.Flags(), &o.FileOptions)
	cmd.Flags().Lookup("nulls").Usage = "`WORDS` that mean null in the source file"
	cmd.Flags().StringVarP(&out, "out", "o", "", "write the draft to `FILE`, with paths relative to it (default: standard output)")
	return cmd
}

// saveDraftedMap writes a map into the folder maps beside a draft. One that is there may hold somebody's work, and stays.
func (a *app) saveDraftedMap(dir, name string, rows []valuemap.Row) (path string, err error) {
	path = "maps/" + name + ".csv"
	file := filepath.Join(dir, filepath.FromSlash(path))
	if _, err := os.Stat(file); err == nil {
		a.notice(file + " exists, and is kept as it is")
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", &fault.Error{Class: fault.Invalid, Err: err}
	}
	return path, a.writeOut(file, func(w io.Writer) error { return valuemap.Write(w, rows) })
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of job files, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.stdout.Write(job.Schema())
			return err
		},
	}
}

func (a *app) metadataCommand() *cobra.Command {
	var tables, withRows []string
	var out, connection string
	cmd := &cobra.Command{
		Use:   "metadata JOB|URL --out FILE",
		Short: "Save an environment's metadata, for the simulator to rehearse with",
		Long: "Save the metadata of the Dataverse tables that a job uses, or of those that --table names in an environment.\n" +
			"Rehearse against them with dataverse+sim:NAME?metadata=FILE, or sluice simulate --metadata FILE.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			opts := runner.Options{ReadOnly: true}
			j := &job.Job{Dir: ".", Connections: []job.Connection{{Name: "environment", URL: job.Secret(args[0])}}}
			a.connect(&opts)
			if !isEnvironment(args[0]) {
				j, err = a.load(args, &opts)
			} else if tables == nil {
				err = fault.Invalidf(fault.Pos{}, "an environment has hundreds of tables").WithFix("name those to save with --table, or name a job")
			}
			if err == nil {
				err = a.checkOutput(j, "--out", out)
			}
			if err != nil {
				return err
			}
			return a.writeOut(out, func(w io.Writer) error {
				name, err := chooseEnvironment(j, connection)
				if err != nil {
					return err
				}
				return runner.SaveMetadata(cmd.Context(), j, opts, name, tables, withRows, w)
			})
		},
	}
	cmd.Flags().StringSliceVar(&tables, "table", nil, "also save these `TABLES`")
	cmd.Flags().StringSliceVar(&withRows, "rows", nil, "also save the rows of these `TABLES`, such as systemuser, for references to find")
	cmd.Flags().StringVar(&connection, "connection", "", "the job's connection of this `NAME`, if it has several")
	cmd.Flags().StringVarP(&out, "out", "o", "", "write to `FILE` (default: standard output)")
	return cmd
}

func isEnvironment(location string) bool {
	return slices.Contains(environment.Driver.Schemes, job.Scheme(location))
}

// chooseEnvironment returns the job's connection to Dataverse, which may be left unnamed if there is one.
func chooseEnvironment(j *job.Job, wanted string) (string, error) {
	var names []string
	for _, c := range j.Connections {
		if isEnvironment(string(c.URL)) && (wanted == "" || c.Name == wanted) {
			names = append(names, c.Name)
		}
	}
	if len(names) != 1 {
		return "", fault.Invalidf(fault.Pos{File: j.Pos.File}, "%d connections to Dataverse fit, and metadata comes from one", len(names)).WithFix("name it with --connection")
	}
	return names[0], nil
}
