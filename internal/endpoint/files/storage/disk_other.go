//go:build !linux

package storage

import (
	"os"
	"time"
)

// Busy has no way to tell on this system.
func (disk) Busy(Entry) bool { return false }

// Closed reports whether the system knows that nobody has the file open for writing. Only Linux does.
func Closed(Entry) (closed bool, took time.Duration) { return false, 0 }

func startWriting(*os.File) {}

func syncFiles(paths []string) error { return syncEach(paths) }
