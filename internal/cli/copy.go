package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace/stall"
)

func (a *app) copyCommand() *cobra.Command {
	var flags runFlags
	var t job.Transfer
	var mirror bool
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "copy FROM TO",
		Short: "Run one transfer with no job file",
		Long: `Run one transfer with no job file. Columns match by name.

FROM and TO are each a file, - for standard input or output, or one of
  azblob://CONTAINER/PATH  sqlite:PATH  postgres://...  sqlserver://...  mysql://...
  dataverse://HOST  dataverse+http://127.0.0.1:PORT  dataverse+sim:NAME

Dataverse sign-in comes from AZURE_TENANT_ID, AZURE_CLIENT_ID and
AZURE_CLIENT_SECRET, or from DATAVERSE_TOKEN.`,
		Example: `  sluice copy people.csv dataverse://contoso.crm4.dynamics.com --table contact --key emailaddress1
  sluice copy sqlite:erp.db orders.jsonl --from-table Orders`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("mirror") {
				t.Mirror = &mirror
			}
			j, err := copyJob(args[0], args[1], t, timeout)
			if err == nil && flags.State == "" {
				flags.State, err = userStateDir()
			}
			if err != nil {
				return a.printFailure(cmd.Context(), flags, err)
			}
			return a.execute(cmd.Context(), j, flags)
		},
	}
	flags.register(cmd, "the user's state directory")
	set := cmd.Flags()
	set.StringVar(&t.To.Table, "table", "", "the destination `TABLE` (default: named as the source is)")
	set.StringVar(&t.From.Table, "from-table", "", "the source `TABLE` (default: --table)")
	set.StringVar(&t.From.Query, "query", "", "read the rows of this `SQL`")
	set.StringSliceVar(&t.Key, "key", nil, "the destination `COLUMNS` that identify a row")
	set.StringVar(&t.Newest, "newest", "", "the `COLUMN` whose greatest value wins a key")
	set.StringVar((*string)(&t.Mode), "mode", "", "`MODE`: upsert, insert, update, replace or append")
	set.StringVar(&t.NewColumns, "new-columns", "", "`WHAT` to do with a column that a SQL table lacks: stop (the default), add or ignore")
	set.BoolVar(&mirror, "mirror", false, "send only what changed since it was last sent (default: on for Dataverse)")
	set.StringVar(&t.To.Format, "to-format", "", "the destination's `FORMAT`, where its name does not tell")
	fileFlags(set, &t.From.FileOptions)
	set.Lookup("delimiter").Usage += "; for a database source, the destination's"
	set.Lookup("sheet").Usage += "; for any other source, the destination's"
	set.StringSliceVar(&t.From.Type, "type", nil, "the `TYPES` of EDI message to take, or any")
	set.BoolVar(&t.From.Test, "test", false, "take the EDI interchanges that are marked as tests too")
	set.BoolVar(&t.From.Once, "once", false, "take each source file once")
	set.IntVar(&t.To.ChunkRows, "chunk-rows", 0, "the most `ROWS` in each file of a destination that ends in /")
	set.StringVar(&t.Timezone, "timezone", "", "the `ZONE` of times that have none, such as Europe/Berlin")
	set.StringVar((*string)(&t.DateOrder), "date-order", "", "the `ORDER` of dates such as 03/04/2026: dmy or mdy")
	set.StringVar(&t.Decimal, "decimal", "", "the decimal `MARK` of numbers such as 1,234: . or ,")
	set.IntVar(&t.BatchSize, "batch-size", 0, "pin the `ROWS` in each write")
	set.Func("timeout", "the longest `TIME` to wait for a database's lock or silence, or for a Dataverse request, such as 30s", func(s string) (err error) {
		timeout, err = stall.ParseTimeout(s)
		return err
	})
	set.IntVar(&t.Parallel, "parallel", 0, "pin the Dataverse `REQUESTS` in flight")
	return cmd
}

// copyJob builds the job that a copy stands for.
func copyJob(from, to string, t job.Transfer, timeout time.Duration) (*job.Job, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if t.BatchSize < 0 || t.Parallel < 0 || t.To.ChunkRows < 0 {
		return nil, fault.Invalidf(fault.Pos{}, "--batch-size, --parallel and --chunk-rows cannot be negative")
	}
	j := &job.Job{Dir: dir}
	place := func(e *job.End, name, location string) {
		if job.SyntaxOf(location).Files {
			e.File = location
		} else {
			e.Connection = name
			j.Connections = append(j.Connections, job.Connection{Name: name, URL: job.Secret(location), Timeout: timeout})
		}
	}
	place(&t.From.End, "from", from)
	place(&t.To.End, "to", to)

	if t.From.Connection != "" && t.From.Query == "" && t.From.Table == "" {
		t.From.Table = t.To.Table
		if t.To.File != "" {
			t.To.Table = ""
		}
	}
	if t.From.Connection != "" && t.To.File != "" {
		t.From.Delimiter, t.To.Delimiter = "", t.From.Delimiter
	}
	if !strings.Contains(strings.ToLower(cmp.Or(t.From.Format, t.From.File)), "xls") {
		t.From.Sheet, t.To.Sheet = "", t.From.Sheet
	}
	if t.To.Connection != "" {
		t.To.Table = cmp.Or(t.To.Table, t.From.Table, stem(t.From.File))
	}
	switch {
	case t.From.Connection != "" && t.From.Table == "" && t.From.Query == "" && job.SyntaxOf(from).Known():
		return nil, fault.Invalidf(fault.Pos{}, "the source needs --from-table or --query")
	case t.To.Connection != "" && t.To.Table == "":
		return nil, fault.Invalidf(fault.Pos{}, "the destination needs --table")
	}
	t.Name = cmp.Or(t.To.Table, stem(t.To.File), "copy")
	j.Transfers = []job.Transfer{t}
	return j, j.Check()
}

// stem returns a file's name without its extensions.
func stem(path string) string {
	path = job.WithoutQuery(path)
	if path == "" || path == "-" || strings.ContainsAny(filepath.Base(path), "*?[") {
		return ""
	}
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}

// userStateDir follows the XDG convention, or the system's own where it has one.
func userStateDir() (string, error) {
	dir, err := os.Getenv("XDG_STATE_HOME"), error(nil)
	switch {
	case dir != "":
	case runtime.GOOS == "windows" || runtime.GOOS == "darwin":
		dir, err = os.UserConfigDir()
	default:
		dir, err = os.UserHomeDir()
		dir = filepath.Join(dir, ".local", "state")
	}
	if err != nil {
		return "", fault.Invalidf(fault.Pos{}, "there is no folder to keep state in: %v", err).WithFix("name one with --state")
	}
	return filepath.Join(dir, "sluice"), nil
}
