package vfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
)

// IsPipe reports whether a path is a named pipe or a device.
func IsPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

// List implements FS.
func (Local) List(path string) ([]Info, error) {
	var files []Info
	var err error
	if IsGlob(path) {
		files, err = glob(path)
		if err == nil && len(files) == 0 {
			err = fmt.Errorf("%w %s", errNoMatch, path)
		}
	} else {
		files, err = appendFiles(nil, path)
		if errors.Is(err, fs.ErrNotExist) {
			err = notFound(path)
		}
	}
	return sortedByPath(files), err
}

func appendFiles(files []Info, path string) ([]Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return files, err
	}
	if !info.IsDir() {
		return append(files, Info{Path: path, Size: info.Size(), Modified: info.ModTime()}), nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return files, err
	}
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if isHiddenEntry(entry.Name(), entry.IsDir()) ||
			!entry.Type().IsRegular() && (IsPipe(inner) || isLinkToFolder(entry, inner)) {
			continue
		}
		// An entry may be removed while the folder is being listed.
		files, err = appendFiles(files, inner)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return files, err
		}
	}
	return files, nil
}

// isLinkToFolder finds the entries that could lead in a circle.
func isLinkToFolder(entry fs.DirEntry, path string) bool {
	info, err := os.Stat(path)
	return entry.Type()&fs.ModeSymlink != 0 && err == nil && info.IsDir()
}

func isPartitionFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !isHiddenEntry(info.Name(), info.IsDir())
}

// glob is filepath.Glob, where a last folder of ** also stands for any depth of folders.
func glob(pattern string) ([]Info, error) {
	root, name, deep := strings.Cut(pattern, "**/")
	if deep {
		pattern = filepath.Clean(root)
	}
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	var files []Info
	for _, match := range matches {
		if IsHidden(filepath.Base(match)) && !isPartitionFolder(match) && !IsHidden(filepath.Base(pattern)) {
			continue
		}
		files, err = appendFiles(files, match)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return slices.DeleteFunc(files, func(f Info) bool {
		matched, _ := filepath.Match(name, filepath.Base(f.Path)) // a bad pattern matches nothing
		return deep && !matched
	}), nil
}

func notFound(path string) error {
	entries, _ := os.ReadDir(filepath.Dir(path)) // only for a suggestion
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	if nearest, ok := diag.Nearest(filepath.Base(path), names); ok {
		return fmt.Errorf("%s: %w; did you mean %s?", path, errNotFound, filepath.Join(filepath.Dir(path), nearest))
	}
	if folder, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		return fmt.Errorf("%s: %w in %s", path, errNotFound, folder)
	}
	return fmt.Errorf("%s: %w", path, errNotFound)
}
