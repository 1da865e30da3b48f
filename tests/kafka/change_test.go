package kafka

import (
	"fmt"
	"testing"
)

const continuing = "SET 'pipeline.on-change' = 'continue';"

func TestAChangedJobReadsAgainOnlyWhatItNeeds(t *testing.T) {
	onBoth(t, func(b *broker) {
		in, out, dir := b.topic(nil), b.topic(nil), b.t.TempDir()
		declarations := continuing + "CREATE STREAM s " + timedColumns + b.with("kafka", in, "format", "csv") +
			"CREATE STREAM pairs (x BIGINT, y BIGINT)" +
			b.with("kafka", out, "format", "csv", "sink.partitioner", "fixed")
		// Each row pairs with the one that came so many seconds before it.
		job := func(seconds int) string {
			return fmt.Sprintf(`INSERT INTO pairs SELECT x.id, y.id FROM s x JOIN s y ON x.id + %d = y.id
				AND y.ts BETWEEN x.ts AND x.ts + INTERVAL '%[1]d' SECOND WHERE y.id >= 999`, seconds)
		}
		send := func(from, to int) {
			var messages [2][]string
			for id := from; id < to; id++ {
				messages[id%2] = append(messages[id%2], fmt.Sprintf("%d,%s", id, at(id)))
			}
			b.send(in, 0, messages[0]...)
			b.send(in, 1, messages[1]...)
		}
		pairs := b.open("", declarations).Select("SELECT * FROM pairs")
		send(0, 1000)
		b.runUntil(b.open(dir, declarations), job(1), func() { pairs.Expect("+I[998 999]") })

		b.expire(in, 450) // the rows before second 900
		db := b.open(dir, declarations)
		_ = db.ExpectError(job(500), "SymmetricHashJoin")
		_ = db.ExpectError(job(500), "needs s from 1970-01-01 00:08:18.000, but")
		send(1000, 1002)
		b.runUntil(db, job(20), func() { pairs.Expect("+I[980 1000]", "+I[981 1001]") })
	})
}

func TestAChangedJobCorrectsAKeyedSink(t *testing.T) {
	onBoth(t, func(b *broker) {
		in, out, dir := b.topic(nil), b.topic(nil), b.t.TempDir()
		declarations := continuing + "CREATE STREAM s (word STRING, n INT)" +
			b.with("kafka", in, "format", "csv", "scan.startup.mode", "specific-offsets",
				"scan.startup.specific-offsets", "partition:0,offset:1;partition:1,offset:0") +
			"CREATE TABLE totals (word STRING, n BIGINT, PRIMARY KEY (word) NOT ENFORCED)" +
			b.with("upsert-kafka", out, "key.format", "raw", "value.format", "csv", "sink.partitioner", "fixed")
		totals := b.open("", declarations).Select("SELECT * FROM totals")
		b.send(in, 0, "before the job,1", "a,1", "b,5", "c,7", "b,1")
		b.runUntil(b.open(dir, declarations), "INSERT INTO totals SELECT word, SUM(n) FROM s GROUP BY word", func() {
			totals.Expect("+I[a 1]", "+I[b 5]", "+I[c 7]", "-U[b 5]", "+U[b 6]")
		})
		b.send(in, 1, "c,1")
		const edited = "INSERT INTO totals SELECT word, SUM(n) FROM s WHERE n > 1 OR word = 'c' GROUP BY word"
		b.runUntil(b.open(dir, declarations), edited, func() {
			totals.Expect("-D[a 1]", "-U[b 6]", "+U[b 5]", "-U[c 7]", "+U[c 8]")
		})
	})
}
