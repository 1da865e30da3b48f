package filesystem

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isOpenForWriting reports whether some process is known to have a file open for writing. Linux refuses a
// read lease on such a file. It gives leases only to the file's owner, so for other users this is false.
func isOpenForWriting(path string) bool {
	opened, err := os.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close() // this ends the lease
	_, err = unix.FcntlInt(opened.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
