package storage

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Busy asks for a read lease, which Linux refuses while anyone has the file
// open for writing. It tells only the file's owner and root.
func (disk) Busy(e Entry) bool { return lease(e.Path) == unix.EAGAIN }

func lease(path string) error {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close() // which ends the lease
	// Network file systems refuse a lease for other reasons too.
	var system unix.Statfs_t
	if err := unix.Fstatfs(int(f.Fd()), &system); err != nil {
		return err
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return errors.ErrUnsupported
	}
	_, err = unix.FcntlInt(f.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return err
}

// Closed reports whether the system knows that nobody has a file on disk open
// for writing. If so, took is how long after its creation it was last written.
func Closed(e Entry) (closed bool, took time.Duration) {
	var info unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, e.Path, 0, unix.STATX_BTIME, &info)
	if err != nil || info.Mask&unix.STATX_BTIME == 0 || lease(e.Path) != nil {
		return false, 0
	}
	return true, e.Modified.Sub(time.Unix(info.Btime.Sec, int64(info.Btime.Nsec)))
}

// startWriting has the system write what it holds of the file, without waiting
// for that, so that little is left for the sync at the end.
func startWriting(f *os.File) {
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // it is only a hint
}

// syncFiles puts files of one folder on the disk. For more than a few, it is
// several times quicker to flush their whole file system.
func syncFiles(paths []string) error {
	const few = 64
	if len(paths) <= few {
		return syncEach(paths)
	}
	file, err := os.Open(paths[0])
	if err != nil {
		return err
	}
	defer file.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd())))
}
