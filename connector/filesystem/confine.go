package filesystem

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
)

// Confinement is the part of the local disk that someone may name.
type Confinement struct {
	// Within is the folder, or empty if there is none. Except is a folder that is left out, or empty.
	Within, Except string
}

// Allows reports whether all that a path or a pattern reaches now lies within the confinement, once links
// have been followed. A bucket never does, since it is reached with the process's credentials.
func (c Confinement) Allows(path string) bool {
	local, err := localPath(path)
	if err != nil || c.Within == "" || climbsAfterDescending(local) {
		return false
	}
	fixed := local
	for strings.ContainsAny(fixed, "*?[") {
		fixed = filepath.Dir(fixed)
	}
	if !c.holds(fixed) {
		return false
	}
	pattern, _, _ := strings.Cut(local, "**/")
	matches, _ := filepath.Glob(filepath.Clean(pattern)) // a malformed pattern matches nothing
	return !slices.ContainsFunc(append(matches, local), func(match string) bool { return !c.holdsAll(match) })
}

// checkWithin is for a file that is about to be read. A link to it may have been made since its table was allowed.
func (t *table) checkWithin(path string) error {
	if t.within == "" || (Confinement{Within: t.within}).holds(path) {
		return nil
	}
	return t.errOutside(path)
}

func (t *table) errOutside(path string) error {
	return diag.InsufficientPrivilege.Errorf(0, "%s leads outside %s, where a client's files must be", path, t.within)
}

// climbsAfterDescending finds the paths that mean one thing as text and, past a link, another on disk.
func climbsAfterDescending(path string) bool {
	parts := strings.Split(filepath.ToSlash(path), "/")
	for len(parts) > 0 && (parts[0] == "." || parts[0] == "..") {
		parts = parts[1:]
	}
	return slices.Contains(parts, "..")
}

// holdsAll is holds for a file, or for a folder and all that is in it.
func (c Confinement) holdsAll(path string) bool {
	start, ok := resolve(path)
	if !ok || !c.holds(start) {
		return false
	}
	held := true
	_ = filepath.WalkDir(start, func(inner string, entry fs.DirEntry, err error) error {
		// What cannot be listed cannot be read either.
		if err == nil && !entry.Type().IsRegular() && !c.holds(inner) {
			held = false
			return fs.SkipAll
		}
		return nil
	})
	return held
}

func (c Confinement) holds(path string) bool {
	resolved, ok := resolve(path)
	return ok && isUnder(resolved, c.Within) && (c.Except == "" || !isUnder(resolved, c.Except))
}

func isUnder(resolved, folder string) bool {
	folder, ok := resolve(folder)
	relative, err := filepath.Rel(folder, resolved)
	return ok && err == nil && filepath.IsLocal(relative)
}

// resolve returns a path as an absolute one without links. Its last parts need not be there yet, but must not
// be a link that leads nowhere.
func resolve(path string) (resolved string, ok bool) {
	if !filepath.IsAbs(path) {
		folder, err := os.Getwd()
		if err == nil {
			folder, err = filepath.EvalSymlinks(folder)
		}
		if err != nil {
			return "", false
		}
		path = filepath.Join(folder, path)
	}
	path = filepath.Clean(path)
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err == nil
	}
	if _, err := os.Lstat(path); err == nil || filepath.Dir(path) == path {
		return "", false
	}
	folder, ok := resolve(filepath.Dir(path))
	return filepath.Join(folder, filepath.Base(path)), ok
}
