package kafka

import (
	"strings"
	"testing"
)

func TestOffsetsSizeATopicForThePlanner(t *testing.T) {
	onBoth(t, func(b *broker) {
		topic := b.topic(nil)
		b.send(topic, 0, "1", "2", "3")
		b.send(topic, 1, "4", "5")
		db := b.open("", "CREATE STREAM s (n INT)"+b.with("kafka", topic, "format", "csv"))
		if line := db.Select("EXPLAIN SELECT n FROM s").Take(); !strings.Contains(line, "estimated rows: 5]") {
			b.t.Errorf("got %s", line)
		}
	})
}
