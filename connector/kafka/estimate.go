package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamsql/streamsql/internal/connector"
)

// Estimate counts the offsets that the table's topics hold. That says how busy they are even if reading starts at
// their end. Brokers that do not answer at once leave the size unknown; reading the table will report them.
func (t *topicTable) Estimate(ctx context.Context, _ connector.Layout) (statistics connector.Statistics) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	client, err := t.cluster.connect(connector.Host{Warn: func(string, string) {}})
	if err != nil {
		return statistics
	}
	defer client.Close()
	s := &source{table: t, admin: kadm.NewClient(client)}
	found, err := s.list(ctx, boundary{mode: earliest}, true)
	if err != nil {
		return statistics
	}
	for id, first := range found.first {
		statistics.Rows += float64(max(found.readable[id]-first, 0))
	}
	return statistics
}
