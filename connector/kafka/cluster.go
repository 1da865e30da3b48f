package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/lazy"
)

const (
	// metadataAge is how long a client goes on using what it has heard of topics and their leaders.
	metadataAge = 250 * time.Millisecond
	// requestPatience is how long the client library repeats a request before it reports the failure.
	requestPatience = time.Second
)

// cluster says how to reach the brokers.
type cluster struct {
	servers  []string
	clientID string
	security security
	// firstContact is how long to try before the brokers have ever answered. Later outages are waited out.
	firstContact  time.Duration
	readCommitted bool
	// foreign lists the properties that Kafka's own clients do not have.
	foreign []string
}

// listenerName may come before an address, as in PLAINTEXT://host:9092. Java's client ignores it too.
var listenerName = lazy.Regexp(`^[\w.%-]*://`)

func readCluster(options *connector.Options) cluster {
	const committed, uncommitted = "read_committed", "read_uncommitted"
	c := cluster{
		foreign:       checkProperties(options),
		servers:       splitList(options.Required(propertyPrefix+"bootstrap.servers"), ","),
		clientID:      options.String(propertyPrefix+"client.id", "streamsql"),
		security:      readSecurity(options),
		firstContact:  readMillis(options, "default.api.timeout.ms", time.Minute),
		readCommitted: options.Choice(propertyPrefix+"isolation.level", committed, committed, uncommitted) == committed,
	}
	for i, server := range c.servers {
		c.servers[i] = listenerName().ReplaceAllString(server, "")
	}
	return c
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
		kgo.MetadataMinAge(metadataAge), kgo.RetryTimeout(requestPatience), kgo.DisableClientMetrics(),
	}, secured, more)...)
}

// outageWarner tells of the connections that a client fails to make, and will try again.
type outageWarner struct {
	cluster cluster
	host    connector.Host
}

func (w outageWarner) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil && !isLasting(err) && !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		message := fmt.Sprintf("%s cannot be reached, and will be tried again: %v", w.cluster, err)
		w.host.Warn(w.cluster.String(), message)
	}
}

// topicSetting returns the value that a setting has for a topic. It needs the right to describe its configs.
func topicSetting(ctx context.Context, client *kgo.Client, topic, key string) (string, error) {
	described, err := kadm.NewClient(client).DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return "", err
	}
	for _, resource := range described {
		if resource.Err != nil {
			return "", resource.Err
		}
		for _, config := range resource.Configs {
			if config.Key == key {
				return config.MaybeValue(), nil
			}
		}
	}
	return "", kerr.InvalidConfig
}
