package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamsql/streamsql/connector/internal/backoff"
)

// lastingError is a fault that this package has found, and that trying again cannot mend.
type lastingError struct{ error }

func lasting(err error) error { return &lastingError{err} }

func (e *lastingError) Unwrap() error { return e.error }

// isLasting reports whether trying again cannot help, as when the broker refused or could not prove who it is.
func isLasting(err error) bool {
	_, found := errors.AsType[*lastingError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	refusal, refused := errors.AsType[*kerr.Error](err)
	return found || untrusted || refused && !refusal.Retriable && !errors.Is(err, kerr.ConcurrentTransactions)
}

// forever is the patience that waits out any outage.
const forever time.Duration = 0

// retry repeats a request until it succeeds or fails for good, or until patience runs out.
func (c cluster) retry(ctx context.Context, patience time.Duration, request func(context.Context) error) error {
	attempts := ctx
	if patience != forever {
		var cancel context.CancelFunc
		attempts, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var cause error
	for failures := 1; ; failures++ {
		err := request(attempts)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if _, ok := errors.AsType[*lastingError](err); ok {
			return err
		}
		if isLasting(err) {
			return fmt.Errorf("%s: %w", c, err)
		}
		if cause == nil || attempts.Err() == nil {
			cause = err
		}
		if backoff.Wait(attempts, failures) != nil && ctx.Err() == nil {
			return fmt.Errorf("%s did not answer within %s; check '%sbootstrap.servers', '%[3]ssecurity.protocol' "+
				"and the credentials: %w", c, patience, propertyPrefix, cause)
		}
	}
}
