package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
)

const (
	propertyPrefix = "properties."
	retryPause     = 500 * time.Millisecond
)

// cluster says how to reach the brokers.
type cluster struct {
	servers  []string
	clientID string
	security security
	// firstContact is how long to try before the brokers have ever answered. Later outages are waited out.
	firstContact  time.Duration
	readCommitted bool
}

func readCluster(options *connector.Options) cluster {
	options.WithPrefix(propertyPrefix) // the rest tune Java's client, and mean nothing here
	return cluster{
		servers:       splitList(options.Required(propertyPrefix+"bootstrap.servers"), ","),
		clientID:      options.String(propertyPrefix+"client.id", "streamsql"),
		security:      readSecurity(options),
		firstContact:  time.Duration(options.Int(propertyPrefix+"default.api.timeout.ms", 60_000, 1)) * time.Millisecond,
		readCommitted: options.Choice(propertyPrefix+"isolation.level", "", "read_committed", "read_uncommitted") == "read_committed",
	}
}

func (c cluster) String() string { return "Kafka at " + strings.Join(c.servers, ",") }

// connect returns a client, which dials when it is first used.
func (c cluster) connect(host connector.Host, more ...kgo.Opt) (*kgo.Client, error) {
	secured, err := c.security.clientOptions()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.servers...), kgo.ClientID(c.clientID), kgo.WithHooks(outageWarner{c, host}),
		kgo.MetadataMinAge(retryPause), kgo.RetryTimeout(2 * retryPause), kgo.DisableClientMetrics(),
	}, secured, more)...)
}

// outageWarner tells of the connections that a client fails to make, and will try again.
type outageWarner struct {
	cluster cluster
	host    connector.Host
}

func (w outageWarner) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil && !isFatal(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		w.host.Warn(w.cluster.String(), fmt.Sprintf("%s cannot be reached, and will be tried again: %v", w.cluster, err))
	}
}

// isFatal reports whether trying again cannot help: the broker refused, or could not prove who it is.
func isFatal(err error) bool {
	var refusal *kerr.Error
	var untrusted *tls.CertificateVerificationError
	return errors.As(err, &refusal) && !refusal.Retriable || errors.As(err, &untrusted)
}

// retry repeats a request until it succeeds or fails for good, or until patience, unless zero, runs out.
func (c cluster) retry(ctx context.Context, patience time.Duration, request func(context.Context) error) error {
	attempts := ctx
	if patience > 0 {
		var cancel context.CancelFunc
		attempts, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var cause error
	for {
		err := request(attempts)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if isFatal(err) {
			return fmt.Errorf("%s: %w", c, err)
		}
		if cause == nil || attempts.Err() == nil {
			cause = err
		}
		if sleep(attempts, retryPause) != nil && ctx.Err() == nil {
			return fmt.Errorf("%s did not answer within %s; check '%sbootstrap.servers', '%[3]ssecurity.protocol' and the credentials: %w",
				c, patience, propertyPrefix, cause)
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
