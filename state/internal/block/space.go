package block

import (
	"fmt"
	"syscall"

	"github.com/dustin/go-humanize"
)

const (
	// spareSpace must be free beyond what a write needs. Badger writes through mapped files, where
	// a full disk is a fatal signal and not an error, and it flushes and compacts in the background.
	spareSpace = 6 << 20
	// closingSpace is enough for the table that closing a store writes.
	closingSpace = 3 << 20
)

// measureSpace is replaced by tests of a full disk.
var measureSpace = freeSpace

// requireSpace fails unless so many bytes can be written in dir.
func requireSpace(dir string, bytes int) error {
	free, err := measureSpace(dir)
	if err != nil {
		return fmt.Errorf("cannot find the free space of %s: %w", dir, err)
	}
	if needed := int64(bytes) + spareSpace; free < needed {
		return fmt.Errorf("the disk is full (%w): %s has %s free and needs %s; free some space and run again",
			syscall.ENOSPC, dir, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(needed)))
	}
	return nil
}
