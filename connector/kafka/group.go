package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamsql/streamsql/internal/connector"
)

// readGroup returns the consumer group that a job's offsets are committed to, or "" for none.
func readGroup(options *connector.Options) string {
	if !options.Bool(propertyPrefix+"commit.offsets.on.checkpoint", true) {
		return ""
	}
	return options.String(propertyPrefix+"group.id", "")
}

// Acknowledge commits a checkpoint's offsets to the table's group, for the tools that show its lag.
// A job resumes from its checkpoint, and never from these.
func (s *source) Acknowledge(ctx context.Context, stored map[string][]byte) {
	if s.table.group == "" {
		return
	}
	if err := s.commit(ctx, stored); err != nil {
		s.request.Warn("commit "+s.table.group, fmt.Sprintf("the offsets of %s could not be committed to group %s, "+
			"so the lag that Kafka shows is out of date: %v", s.request.Table, s.table.group, err))
	}
}

func (s *source) commit(ctx context.Context, stored map[string][]byte) error {
	var commits kadm.Offsets
	s.mu.Lock()
	for id := range s.partitions {
		if read, err := decodeExtent(stored[id.String()]); err == nil {
			commits.AddOffset(id.topic, id.number, read.next, -1)
		}
	}
	s.mu.Unlock()
	if len(commits) == 0 {
		return nil
	}
	// The source's own client is closed before a finished job is acknowledged.
	client, err := s.table.cluster.connect(s.request.Host)
	if err != nil {
		return err
	}
	defer client.Close()
	return s.table.cluster.retry(ctx, forever, func(ctx context.Context) error {
		return kadm.NewClient(client).CommitAllOffsets(ctx, s.table.group, commits)
	})
}
