package vfs

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// mostIdleDownloads is how many places of an object, such as Parquet's columns, can be read in turn
	// without a new request for each read.
	mostIdleDownloads = 32
	// longestRead is how long one read may wait for its bytes.
	longestRead = time.Minute
)

// object reads one version of an object. A read goes on with the download that stopped at its offset, if
// there is one, and otherwise starts another.
type object struct {
	store bucketFS
	info  Info
	mu    sync.Mutex
	idle  []*download
}

// download is a response that has the object's bytes from an offset to its end.
type download struct {
	body   io.ReadCloser
	cancel context.CancelFunc
	offset int64
}

// ReadAt must not be asked for bytes past the object's end.
func (o *object) ReadAt(p []byte, offset int64) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	// A store closes a download that has been idle for long, which is no fault to tell of.
	if d := o.takeIdle(offset); d != nil && o.readFrom(d, p) == nil {
		return len(p), nil
	}
	err := o.store.retry(o.info.Path, func(client *minio.Client) error {
		d, err := o.start(client, offset)
		if err != nil {
			return err
		}
		return o.readFrom(d, p)
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (o *object) start(client *minio.Client, offset int64) (*download, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, o.info.Size-1); err != nil {
		return nil, err
	}
	if o.info.Tag != "" {
		options.Set("If-Match", `"`+o.info.Tag+`"`)
	}
	bucket, key := splitPath(o.info.Path)
	ctx, cancel := context.WithCancel(o.store.ctx)
	body, _, _, err := minio.Core{Client: client}.GetObject(ctx, bucket, key, options)
	if err != nil {
		cancel()
		return nil, err
	}
	return &download{body: body, cancel: cancel, offset: offset}, nil
}

// readFrom fills p, and keeps the download if it has more to give.
func (o *object) readFrom(d *download, p []byte) error {
	timeout := time.AfterFunc(longestRead, d.cancel)
	_, err := io.ReadFull(d.body, p)
	if !timeout.Stop() {
		err = errors.New("the download has stalled")
	}
	d.offset += int64(len(p))
	if err != nil || d.offset == o.info.Size {
		d.close()
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.idle) == mostIdleDownloads {
		o.idle[0].close()
		o.idle = o.idle[1:]
	}
	o.idle = append(o.idle, d)
	return nil
}

func (o *object) takeIdle(offset int64) *download {
	o.mu.Lock()
	defer o.mu.Unlock()
	at := slices.IndexFunc(o.idle, func(d *download) bool { return d.offset == offset })
	if at < 0 {
		return nil
	}
	d := o.idle[at]
	o.idle = slices.Delete(o.idle, at, at+1)
	return d
}

func (d *download) close() {
	_ = d.body.Close() // it was only read
	d.cancel()
}

// objectFile is an object as a File. The section keeps reads within its size.
type objectFile struct {
	*io.SectionReader
	object *object
}

func (f objectFile) Name() string { return f.object.info.Path }

func (f objectFile) Close() error {
	f.object.mu.Lock()
	defer f.object.mu.Unlock()
	for _, d := range f.object.idle {
		d.close()
	}
	f.object.idle = nil
	return nil
}
