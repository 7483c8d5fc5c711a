package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/lookup/valuemap"
	"github.com/sluice/sluice/internal/misses"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/words"
)

// saveMisses writes a map for each place at which the run missed values. That of a value map has its entries too, so it can take its place.
func (a *app) saveMisses(ctx context.Context, j *job.Job, run *runner.Run, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, l := range run.Misses() {
		var rows []valuemap.Row
		if l.Kind == misses.Map {
			m, err := run.ValueMap(ctx, l.Name)
			if err != nil {
				return err
			}
			for _, p := range m.Pairs() {
				rows = append(rows, valuemap.Row{From: p.From, To: p.To})
			}
		}
		for _, v := range l.Values {
			rows = append(rows, valuemap.Row{From: v.Value, To: valuemap.Unfilled, Note: "missed " + words.Plural(v.Count, "time")})
		}
		path := filepath.Join(dir, fileNameOf(l.Place, taken))
		if err := a.checkOutput(j, "--misses", path); err != nil {
			return err
		}
		if err := a.writeOut(path, func(w io.Writer) error { return valuemap.Write(w, rows) }); err != nil {
			return err
		}
	}
	return nil
}

// fileNameOf returns a name that is not yet taken, and takes it.
func fileNameOf(p misses.Place, taken map[string]bool) string {
	name := strings.Join(strings.FieldsFunc(p.Name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }), "-")
	if p.Kind != misses.Map {
		name = string(p.Kind) + "-" + name
	}
	for taken[strings.ToLower(name)] {
		name += "_"
	}
	taken[strings.ToLower(name)] = true
	return name + ".csv"
}
