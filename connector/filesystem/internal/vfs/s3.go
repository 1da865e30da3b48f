package vfs

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// bucketFS is an S3 store as one query uses it. A folder is a prefix of keys, and so needs no making.
type bucketFS struct {
	*S3
	ctx  context.Context
	warn func(topic, message string)
}

// FS returns the store's files. Their calls end with ctx, and report each retry to warn unless that is nil.
func (s *S3) FS(ctx context.Context, warn func(topic, message string)) FS {
	return bucketFS{S3: s, ctx: ctx, warn: warn}
}

func (bucketFS) MakeFolder(string) error { return nil }
func (bucketFS) SyncFolder(string) error { return nil }

func objectInfo(name string, object minio.ObjectInfo) Info {
	// A listing has finer times than an object's header, and the two must agree.
	modified := object.LastModified.Truncate(time.Second)
	return Info{Path: name, Size: object.Size, Modified: modified, Tag: object.ETag}
}

func (b bucketFS) Stat(name string) (info Info, err error) {
	bucket, key := splitPath(name)
	err = b.retry(name, func(client *minio.Client) error {
		object, err := client.StatObject(b.ctx, bucket, key, minio.StatObjectOptions{})
		info = objectInfo(name, object)
		return err
	})
	return info, err
}

// withPrefix returns the objects whose paths start with a prefix, less the markers of folders.
func (b bucketFS) withPrefix(prefix string, recursive bool) (objects []Info, err error) {
	bucket, key := splitPath(prefix)
	root := strings.TrimSuffix(prefix, key)
	err = b.retry(prefix, func(client *minio.Client) error {
		objects = nil
		options := minio.ListObjectsOptions{Prefix: key, Recursive: recursive}
		for object := range client.ListObjectsIter(b.ctx, bucket, options) {
			if object.Err != nil {
				return object.Err
			}
			if !strings.HasSuffix(object.Key, "/") {
				objects = append(objects, objectInfo(root+object.Key, object))
			}
		}
		return b.ctx.Err()
	})
	return objects, err
}

func (b bucketFS) Names(folder, prefix string) (names []string, err error) {
	objects, err := b.withPrefix(Join(folder, prefix), false)
	for _, object := range objects {
		names = append(names, path.Base(object.Path))
	}
	return names, err
}

func (b bucketFS) List(name string) ([]Info, error) {
	if IsGlob(name) {
		return b.glob(name)
	}
	folder := strings.TrimSuffix(name, "/") + "/"
	objects, err := b.withPrefix(folder, true)
	if _, key := splitPath(name); err == nil && len(objects) == 0 && key != "" {
		info, err := b.Stat(strings.TrimSuffix(name, "/"))
		if err != nil {
			return nil, err
		}
		return []Info{info}, nil
	}
	return sortedByPath(slices.DeleteFunc(objects, func(object Info) bool {
		return hasHidden(strings.Split(object.Path[len(folder):], "/"))
	})), err
}

// hasHidden takes the last names of an object's path.
func hasHidden(names []string) bool {
	for i, name := range names {
		if isHiddenEntry(name, i < len(names)-1) {
			return true
		}
	}
	return false
}

func (b bucketFS) glob(pattern string) ([]Info, error) {
	if _, err := path.Match(pattern, ""); err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	objects, err := b.withPrefix(pattern[:strings.IndexAny(pattern, wildcards)], true)
	objects = slices.DeleteFunc(objects, func(object Info) bool { return !matchesGlob(pattern, object.Path) })
	if err == nil && len(objects) == 0 {
		err = fmt.Errorf("%w %s", errNoMatch, pattern)
	}
	return sortedByPath(objects), err
}

// matchesGlob reports whether a pattern gives an object, as it would give a local file: it matches the
// object or a folder above it, and what follows **/ matches the object's name.
func matchesGlob(pattern, object string) bool {
	root, name, deep := strings.Cut(pattern, "**/")
	wanted, parts := strings.Split(strings.TrimSuffix(root, "/"), "/"), strings.Split(object, "/")
	if len(parts) < len(wanted) || hasHidden(parts[len(wanted):]) {
		return false
	}
	last := len(wanted) - 1
	// The pattern has been checked.
	matchesRoot, _ := path.Match(strings.Join(wanted, "/"), strings.Join(parts[:len(wanted)], "/"))
	matchesName, _ := path.Match(name, parts[len(parts)-1])
	return matchesRoot && (!deep || matchesName) && (!hasHidden(parts[last:]) || IsHidden(wanted[last]))
}

func (b bucketFS) Open(name string) (File, error) {
	info, err := b.Stat(name)
	if err != nil {
		return nil, err
	}
	opened := &object{store: b, info: info}
	return objectFile{SectionReader: io.NewSectionReader(opened, 0, info.Size), object: opened}, nil
}

// Rename has the store copy the object, which appears whole, and then removes the first.
func (b bucketFS) Rename(from, to string) error {
	const largestCopy = 5 << 30 // past this, S3 copies only in parts
	info, err := b.Stat(from)
	if err != nil {
		return err
	}
	var source minio.CopySrcOptions
	var target minio.CopyDestOptions
	source.Bucket, source.Object = splitPath(from)
	target.Bucket, target.Object = splitPath(to)
	err = b.retry(to, func(client *minio.Client) (err error) {
		if info.Size > largestCopy {
			_, err = client.ComposeObject(b.ctx, target, source)
		} else {
			_, err = client.CopyObject(b.ctx, target, source)
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.Remove(from)
}

func (b bucketFS) Remove(name string) error {
	bucket, key := splitPath(name)
	return UnlessMissing(b.retry(name, func(client *minio.Client) error {
		return client.RemoveObject(b.ctx, bucket, key, minio.RemoveObjectOptions{})
	}))
}

// Create gathers the content in a temporary file. An upload from there needs no memory, and can be repeated.
func (b bucketFS) Create(name string) (Writer, error) {
	staged, err := os.CreateTemp("", "streamsql-upload-")
	if err != nil {
		return nil, err
	}
	// Where an open file can be removed, a crash then leaves nothing behind.
	return &upload{store: b, name: name, staged: staged, removed: os.Remove(staged.Name()) == nil}, nil
}

type upload struct {
	store   bucketFS
	name    string
	staged  *os.File
	removed bool
	size    int64
}

func (u *upload) Write(data []byte) (int, error) {
	n, err := u.staged.Write(data)
	u.size += int64(n)
	return n, err
}

func (u *upload) Close() error {
	// An upload in parts that a crash cuts short keeps its parts in the bucket, so only large files go that way.
	const largestWhole = 1 << 30
	defer u.Abandon()
	bucket, key := splitPath(u.name)
	options := minio.PutObjectOptions{DisableMultipart: u.size <= largestWhole}
	return u.store.retry(u.name, func(client *minio.Client) error {
		_, err := client.PutObject(u.store.ctx, bucket, key, io.NewSectionReader(u.staged, 0, u.size), u.size, options)
		return err
	})
}

func (u *upload) Abandon() {
	_ = u.staged.Close() // nothing of it is needed any more
	if !u.removed {
		_ = os.Remove(u.staged.Name())
	}
}
