package vfs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/streamsql/streamsql/connector/internal/backoff"
)

const (
	// longPatience is for a store that has answered before. shortPatience is for one that has not, and for
	// callers that cannot tell the user why they wait.
	longPatience  = 2 * time.Minute
	shortPatience = time.Second
)

// retry repeats a request about a path until it succeeds, fails for good, or patience runs out.
// The request must be safe to repeat after it has taken effect.
func (b bucketFS) retry(path string, request func(*minio.Client) error) error {
	client, err := b.client()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var firstFailure time.Time
	for failures := 1; ; failures++ {
		err := request(client)
		response, answered := errors.AsType[minio.ErrorResponse](err)
		if err == nil || answered {
			b.hasAnswered.Store(true)
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		switch {
		case err == nil:
			return nil
		case b.ctx.Err() != nil:
			return b.ctx.Err()
		case answered && !isPassing(response):
			return b.refusal(path, response)
		case isLasting(err):
			return fmt.Errorf("%s: %w", path, err)
		case time.Since(firstFailure) > b.patience():
			// The cause is not wrapped, since an io.EOF in it would pass for the end of a file.
			return fmt.Errorf("%s: the store at %s does not answer; check 's3.endpoint': %s",
				path, b.endpoint, err.Error())
		case b.warn != nil:
			b.warn("s3 "+b.endpoint.Host, fmt.Sprintf("%s: %v; trying again", path, err))
		}
		if err := backoff.Wait(b.ctx, failures); err != nil {
			return err
		}
	}
}

func (b bucketFS) patience() time.Duration {
	if b.warn != nil && b.hasAnswered.Load() {
		return longPatience
	}
	return shortPatience
}

// isPassing includes a status of 200, with which a copy may still report that it failed.
func isPassing(response minio.ErrorResponse) bool {
	status := response.StatusCode
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented ||
		status == http.StatusOK || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout ||
		response.Code == "RequestTimeout"
}

// isLasting judges an error that is not the store's answer.
func isLasting(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, ofLocalFile := errors.AsType[*fs.PathError](err)
	return untrusted || ofLocalFile || errors.Is(err, http.ErrSchemeMismatch)
}

func (b bucketFS) refusal(path string, response minio.ErrorResponse) error {
	switch {
	case response.Code == minio.NoSuchBucket:
		bucket, _ := splitPath(path)
		return fmt.Errorf("%s: the store at %s has no bucket called %s", path, b.endpoint, bucket)
	case response.StatusCode == http.StatusNotFound && response.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", path, errNotFound)
	case response.StatusCode == http.StatusPreconditionFailed:
		return fmt.Errorf("%s was replaced while it was being read", path)
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: the store at %s refuses access (%s); check AWS_ACCESS_KEY_ID and "+
			"AWS_SECRET_ACCESS_KEY, the shared credentials file, or 's3.access-key' and 's3.secret-key'",
			path, b.endpoint, response.Code)
	default:
		return fmt.Errorf("%s: %w", path, response)
	}
}
