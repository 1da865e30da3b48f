package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/filesystem/internal/vfs"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/javaregex"
)

// file is a file as it was when it was listed.
type file struct {
	path     string
	size     int64
	modified time.Time
}

func fileOf(info vfs.Info) file {
	return file{path: info.Path, size: info.Size, modified: info.Modified}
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
		return "", fmt.Errorf("only local files and s3:// can be used, not %s", found)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	return path, nil
}

// exists is for a local path.
func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isMissing reports whether listing failed only because there is nothing at the path.
func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// files returns the file system that has the table. warn may be nil.
func (t *table) files(ctx context.Context, warn func(topic, message string)) vfs.FS {
	if t.store != nil {
		return t.store.FS(ctx, warn)
	}
	return t.disk
}

const patternKey = "source.path.regex-pattern"

// readPattern returns nil unless the table picks its files by a regular expression.
func readPattern(options *connector.Options) *javaregex.Regexp {
	pattern, given := options.Lookup(patternKey)
	if !given {
		return nil
	}
	compiled, err := javaregex.Compile(pattern)
	if err == nil {
		compiled, err = javaregex.Compile(`\A(?:` + pattern + `)\z`)
	}
	if err != nil {
		options.Fail(patternKey, "option '%s': %v", patternKey, err)
	}
	return compiled
}

// list returns the table's files in the order of their paths.
func (t *table) list(fsys vfs.FS) ([]file, error) {
	found, err := t.listInfo(fsys)
	files := make([]file, len(found))
	for i, info := range found {
		files[i] = fileOf(info)
	}
	return files, err
}

func (t *table) listInfo(fsys vfs.FS) ([]vfs.Info, error) {
	found, err := fsys.List(t.path)
	for i := 0; i < len(found) && err == nil; i++ {
		err = t.checkWithin(found[i].Path)
	}
	if err != nil || t.pattern == nil || len(found) == 0 {
		return found, err
	}
	example, kept := matchedPath(found[0].Path), found[:0]
	for _, info := range found {
		matches, err := t.pattern.Match([]byte(matchedPath(info.Path)))
		if err != nil {
			return nil, err
		}
		if matches {
			kept = append(kept, info)
		}
	}
	if len(kept) == 0 {
		return nil, noMatchError{example}
	}
	return kept, nil
}

// matchedPath is what Flink matches a pattern with: the absolute path, without a scheme and a bucket.
func matchedPath(path string) string {
	if vfs.IsS3(path) {
		return "/" + strings.SplitN(path, "/", 4)[3]
	}
	return filepath.ToSlash(vfs.Absolute(path))
}

// noMatchError says that a table's pattern leaves none of its files.
type noMatchError struct{ example string }

func (e noMatchError) Error() string {
	return fmt.Sprintf("no file matches '%s', which must match a whole path such as %s", patternKey, e.example)
}

func (noMatchError) Is(target error) bool { return target == fs.ErrNotExist }
