package filesystem

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
)

// file is a file as it was when it was listed.
type file struct {
	path     string
	size     int64
	modified time.Time
}

func totalSize(files []file) (size int64) {
	for _, f := range files {
		size += f.size
	}
	return size
}

var scheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+]+://`)

// localPath takes a file: URL, or a leading ~, off a path.
func localPath(path string) (string, error) {
	for _, prefix := range []string{"file://localhost/", "file:///", "file://", "file:/"} {
		if rest, ok := strings.CutPrefix(path, prefix); ok {
			if prefix != "file://" {
				rest = "/" + rest
			}
			if unescaped, err := url.PathUnescape(rest); err == nil && !exists(rest) {
				return unescaped, nil
			}
			return rest, nil
		}
	}
	if found := scheme.FindString(path); found != "" {
		return "", fmt.Errorf("only local files can be used, not %s", found)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func isGlob(path string) bool { return strings.ContainsAny(path, "*?[") && !exists(path) }

// isHidden reports whether a folder's entry is not data: a marker, or a file still being written.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || strings.HasSuffix(name, ".tmp")
}

var (
	errNoMatch  = errors.New("no file matches")
	errNotFound = errors.New("no such file or folder")
)

// isMissing reports whether list failed only because there is nothing at the path.
func isMissing(err error) bool { return errors.Is(err, errNoMatch) || errors.Is(err, errNotFound) }

// list returns, in the order of their paths, a file, all files below a folder, or those of a glob.
func list(path string) ([]file, error) {
	var files []file
	var err error
	if isGlob(path) {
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
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.path, b.path) })
	return slices.CompactFunc(files, func(a, b file) bool { return a.path == b.path }), err
}

func appendFiles(files []file, path string) ([]file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return files, err
	}
	if !info.IsDir() {
		return append(files, file{path: path, size: info.Size(), modified: info.ModTime()}), nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return files, err
	}
	for _, entry := range entries {
		inner := filepath.Join(path, entry.Name())
		if isHidden(entry.Name()) || !entry.Type().IsRegular() && (isPipe(inner) || isLinkToFolder(entry, inner)) {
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

// glob is filepath.Glob, where a last folder of ** also stands for any depth of folders.
func glob(pattern string) ([]file, error) {
	root, name, deep := strings.Cut(pattern, "**/")
	if deep {
		pattern = filepath.Clean(root)
	}
	matches, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	var files []file
	for _, match := range matches {
		if isHidden(filepath.Base(match)) && !isHidden(filepath.Base(pattern)) {
			continue
		}
		files, err = appendFiles(files, match)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return slices.DeleteFunc(files, func(f file) bool {
		matched, _ := filepath.Match(name, filepath.Base(f.path)) // a bad pattern matches nothing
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
