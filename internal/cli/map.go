package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"runtime"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/edi/xslt"
	"github.com/sluice/sluice/internal/endpoint/files"
	"github.com/sluice/sluice/internal/inorder"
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

// A mappedFile is what became of one file.
type mappedFile struct {
	name     string
	result   []byte
	messages []string
	err      error
}

func (f mappedFile) report(w io.Writer) {
	for _, said := range f.messages {
		fmt.Fprintln(w, words.Printable("warning: "+f.name+": the map says: "+said))
	}
	if f.err != nil {
		fmt.Fprintln(w, words.Printable(f.name+": "+f.err.Error()))
	}
}

func (a *app) mapFile(ctx context.Context, m *xslt.Map, part files.Part) mappedFile {
	f := mappedFile{name: part.Name}
	apply := func(ctx context.Context, _ string, content io.Reader) (result []byte, err error) {
		result, f.messages, err = m.Apply(ctx, content, m.AppendLine)
		return result, err
	}
	f.result, f.err = part.Apply(ctx, apply, a.stdin)
	return f
}

func (a *app) mapFiles(ctx context.Context, m *xslt.Map, parts []files.Part) error {
	// Small files go many to a goroutine, since starting one costs much of what mapping one does.
	const longestRun = 32
	workers := runtime.GOMAXPROCS(0)
	runs := func(context.Context) iter.Seq2[[]files.Part, error] {
		return func(yield func([]files.Part, error) bool) {
			for run := range slices.Chunk(parts, min(1+len(parts)/longestRun/workers, longestRun)) {
				if !yield(run, nil) {
					return
				}
			}
		}
	}
	work := func(ctx context.Context, run []files.Part) (mapped []mappedFile, err error) {
		for _, part := range run {
			mapped = append(mapped, a.mapFile(ctx, m, part))
		}
		return mapped, ctx.Err()
	}
	out, failed := bufio.NewWriterSize(a.stdout, 256<<10), 0
	err := inorder.Work(ctx, 2*workers, runs, work, func(mapped []mappedFile) (err error) {
		for _, f := range mapped {
			f.report(a.stderr)
			if f.err != nil {
				failed++
			}
			_, err = out.Write(f.result) // which keeps its first error
		}
		return err
	})
	err = cmp.Or(context.Cause(ctx), err, out.Flush())
	if err != nil || failed == 0 {
		return err
	}
	fmt.Fprintf(a.stderr, "%s, %s failed\n", words.Plural(len(parts), "file"), words.Grouped(int64(failed)))
	return errRejects
}
