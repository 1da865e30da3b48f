//go:build unix

package block

import "golang.org/x/sys/unix"

func freeSpace(dir string) (int64, error) {
	var stats unix.Statfs_t
	err := unix.Statfs(dir, &stats)
	return int64(stats.Bavail) * int64(stats.Bsize), err //nolint:unconvert // the types vary by system
}
