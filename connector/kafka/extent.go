package kafka

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/zeebo/xxh3"
)

// extent is the offsets from next up to, and without, end. It is what a checkpoint stores.
type extent struct {
	next, end int64
	of        incarnation
}

func (e extent) encode() []byte {
	stored := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(e.next)), uint64(e.end))
	return append(binary.BigEndian.AppendUint64(stored, e.of.cluster), e.of.topic[:]...)
}

func decodeExtent(stored []byte) extent {
	e := extent{next: int64(binary.BigEndian.Uint64(stored)), end: int64(binary.BigEndian.Uint64(stored[8:]))}
	if rest := stored[16:]; len(rest) > 0 {
		e.of = incarnation{binary.BigEndian.Uint64(rest), kadm.TopicID(rest[8:])}
	}
	return e
}

// incarnation tells a topic from an earlier one of its name, whose offsets mean nothing in it.
type incarnation struct {
	cluster uint64       // a hash of its ID
	topic   kadm.TopicID // zero before Kafka 2.8
}

func incarnationOf(topic string, existing kadm.Metadata) incarnation {
	return incarnation{xxh3.HashString(existing.Cluster), existing.Topics[topic].ID}
}

// checkContinues takes it on trust that a topic in another cluster is a copy with the same offsets.
func (now incarnation) checkContinues(earlier incarnation, topic string) error {
	var unknown kadm.TopicID
	if now.cluster != earlier.cluster || now.topic == earlier.topic || now.topic == unknown || earlier.topic == unknown {
		return nil
	}
	return fmt.Errorf("topic %s was deleted and made again after some of it was read, so the offsets no longer fit; "+
		"to read the new one, DROP JOB and start again", topic)
}
