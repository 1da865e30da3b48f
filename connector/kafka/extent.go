package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/zeebo/xxh3"
)

// extent is the offsets from next up to, and without, end. It is what a checkpoint stores.
type extent struct {
	next, end int64
	of        topicIdentity
}

// The lengths of a stored extent. Storage format 1 may lack the topic's identity.
const (
	offsetsBytes = 16
	extentBytes  = offsetsBytes + 8 + len(kadm.TopicID{})
)

func (e extent) encode() []byte {
	stored := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(e.next)), uint64(e.end))
	return append(binary.BigEndian.AppendUint64(stored, e.of.cluster), e.of.topic[:]...)
}

func decodeExtent(stored []byte) (extent, error) {
	if len(stored) != offsetsBytes && len(stored) != extentBytes {
		return extent{}, errors.New("the checkpoint's Kafka offset is unreadable")
	}
	e := extent{next: int64(binary.BigEndian.Uint64(stored)), end: int64(binary.BigEndian.Uint64(stored[8:]))}
	if rest := stored[offsetsBytes:]; len(rest) > 0 {
		e.of = topicIdentity{binary.BigEndian.Uint64(rest), kadm.TopicID(rest[8:])}
	}
	return e, nil
}

// topicIdentity tells a topic from others of the same name, in which its offsets mean nothing.
// A part that is zero is unknown.
type topicIdentity struct {
	cluster uint64       // a hash of its ID
	topic   kadm.TopicID // zero before Kafka 2.8
}

func identityOf(topic string, existing kadm.Metadata) topicIdentity {
	return topicIdentity{xxh3.HashString(existing.Cluster), existing.Topics[topic].ID}
}

// checkContinues refuses to use offsets from one topic in another.
func (now topicIdentity) checkContinues(earlier topicIdentity, topic string) error {
	const advice = "DROP JOB and choose a 'scan.startup.mode'"
	switch {
	case differ(now.cluster, earlier.cluster):
		return lasting(fmt.Errorf("topic %s was read from another Kafka cluster, whose offsets do not fit this one; "+
			"set '%sbootstrap.servers' back, or to read this one, %s", topic, propertyPrefix, advice))
	case differ(now.topic, earlier.topic):
		return lasting(fmt.Errorf("topic %s was deleted and made again after some of it was read, "+
			"so the offsets no longer fit; to read the new one, %s", topic, advice))
	default:
		return nil
	}
}

// differ reports whether two IDs are both known, and are not the same.
func differ[ID comparable](a, b ID) bool {
	var unknown ID
	return a != b && a != unknown && b != unknown
}
