package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/words"
)

func (a *app) mapCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "map MAP.xsl [FILE...]",
		Short: "Apply an XSLT or BizTalk map to XML files",
		Long: "Apply an XSLT 1.0 map, with any C# in it, to XML files, and write the results to standard output, one a line.\n" +
			"A file that fails is named, and the others go on. With no file, only compile the map. - is standard input.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := xslt.Compile(args[0])
			if err != nil || len(args) == 1 {
				return err
			}
			err = m.Connect(cmd.Context(), nil)
			if err != nil {
				return err
			}
			parts, err := listFiles(cmd.Context(), args[1:])
			if err != nil {
				return err
			}
			return a.mapFiles(cmd.Context(), m, parts)
		},
	}
}

func (a *app) mapFiles(ctx context.Context, m *xslt.Map, parts []files.Part) error {
	transform := files.Transform(func(ctx context.Context, content io.Reader) ([]byte, []string, error) {
		return m.Apply(ctx, content, m.AppendLine)
	})
	out, failed := bufio.NewWriterSize(a.stdout, 256<<10), 0
	err := transform.ApplyTo(ctx, parts, a.stdin, func(r files.Result) error {
		name := parts[r.Index].Name
		for _, said := range r.Notes {
			fmt.Fprintln(a.stderr, words.Printable("warning: "+name+": the map says: "+said))
		}
		if r.Err != nil {
			fmt.Fprintln(a.stderr, words.Printable(name+": "+r.Err.Error()))
			failed++
		}
		_, err := out.Write(r.Made)
		return err
	})
	err = cmp.Or(context.Cause(ctx), err, out.Flush())
	if err != nil || failed == 0 {
		return err
	}
	fmt.Fprintf(a.stderr, "%s, %s failed\n", words.Plural(len(parts), "file"), words.Grouped(int64(failed)))
	return errRejects
}
