package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/job"
)

// fileFlags defines the flags that say how to read a source file.
func fileFlags(set *pflag.FlagSet, o *job.FileOptions) {
	backquoted := strings.NewReplacer("{", "`", "}", "`")
	for _, s := range o.Settings() {
		if s.Usage == "" {
			continue
		}
		name, usage := strings.ReplaceAll(s.Key, "_", "-"), backquoted.Replace(s.Usage)
		switch value := s.Value.(type) {
		case *string:
			set.StringVar(value, name, "", usage)
		case *[]string:
			set.StringSliceVar(value, name, nil, usage)
		case **int:
			set.Func(name, usage, func(text string) error { return parseRows(text, value) })
		default:
			panic("no flag can set " + s.Key)
		}
	}
}

func parseRows(text string, into **int) error {
	rows, err := strconv.Atoi(text)
	if err != nil || rows < 0 {
		return errors.New("it takes a number of rows, 0 or more")
	}
	*into = &rows
	return nil
}
