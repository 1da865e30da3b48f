package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// openRejects keeps the file's rows if a job may be resuming, as it will not reject them again.
func openRejects(path string, resumable bool) (*os.File, error) {
	if holdsOtherData(path) {
		return nil, usageError{fmt.Errorf("--rejects names %s, which holds something else; give it a file of its own",
			path)}
	}
	mode := os.O_TRUNC
	if resumable {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot write --rejects: %w", err)
	}
	return file, nil
}

// holdsOtherData catches a script or an input that was given in place of the file for rejected rows.
func holdsOtherData(path string) bool {
	const rejectStart = `{"source":`
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || isOwnOutput(info) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(rejectStart)))) // what was read is enough to judge by
	return !strings.HasPrefix(rejectStart, string(head))
}

// isOwnOutput recognises a path such as /dev/stderr, when that leads to a file.
func isOwnOutput(info os.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(output *os.File) bool {
		own, err := output.Stat()
		return err == nil && os.SameFile(info, own)
	})
}
