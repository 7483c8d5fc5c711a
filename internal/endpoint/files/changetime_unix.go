//go:build unix

package files

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// changeTime spells when the system last saw the file change, which no program can set.
func changeTime(path string) string {
	var info unix.Stat_t
	if err := unix.Stat(path, &info); err != nil {
		return ""
	}
	return fmt.Sprint("+", info.Ctim.Nano())
}
