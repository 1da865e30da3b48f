package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	flinkKafkaArtifact = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"
	flinkKafkaFolder   = "flink-kafka"
	brokerPort         = "19092"
	brokerAddress      = "127.0.0.1:" + brokerPort
	// brokerPatience allows for fetching the broker's jars.
	brokerPatience  = 5 * time.Minute
	topicPartitions = 4
	// kafkaShare of the rows keeps the suite to a few minutes.
	kafkaShare = 0.4
)

// kafka runs the interval join over two topics of JSON messages, which are filled beforehand.
// The broker shares the machine's cores, and its CPU time is counted for neither engine.
func (l *lab) kafka() error {
	b, err := l.startBroker()
	if err != nil {
		return err
	}
	defer b.stop()
	if err := b.checkWithFlink(); err != nil {
		return err
	}
	q, err := b.intervalJoin(l.scale * kafkaShare)
	if err != nil {
		return err
	}
	if err := l.checkWithDuckDB(q); err != nil {
		return err
	}
	ours, err := l.timeStreamsql(q.job(l))
	if err != nil {
		return err
	}
	flink, err := l.timeFlink(q.job(l))
	if err != nil {
		return err
	}
	printHeader("Query", "Messages", "streamsql"+figures, "Flink", "Speed ÷ Flink's", "Memory ÷ Flink's")
	printRow("interval from Kafka", fmt.Sprint(len(q.inputs)*scaled(orderRows, l.scale*kafkaShare)), ours.String(),
		flink.String(),
		ratio(flink.wall, ours.wall), ratio(ours.resident, flink.resident))
	return nil
}

// broker is a running Apache Kafka, which starts with no topics.
type broker struct {
	*lab
	process *exec.Cmd
	folder  string
	admin   *kadm.Client
}

func (l *lab) startBroker() (*broker, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokerAddress))
	if err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp(l.work, "broker")
	if err != nil {
		return nil, err
	}
	b := &broker{lab: l, process: exec.Command("scripts/kafka-broker", folder, brokerPort), folder: folder,
		admin: kadm.NewClient(client)}
	b.process.Stderr = os.Stderr
	if err := b.process.Start(); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(brokerPatience); ; time.Sleep(time.Second) {
		if err = client.Ping(context.Background()); err == nil {
			return b, nil
		} else if time.Now().After(deadline) {
			b.stop()
			return nil, fmt.Errorf("the broker did not start: %w", err)
		}
	}
}

func (b *broker) stop() {
	b.admin.Close()
	_ = errors.Join(b.process.Process.Kill(), b.process.Wait(), os.RemoveAll(b.folder)) // it ends by that signal
}

// intervalJoin returns the query, having copied each of its inputs to a new topic.
func (b *broker) intervalJoin(scale float64) (*query, error) {
	q, err := b.query("joins", "interval", scale)
	if err != nil {
		return nil, err
	}
	for i, file := range q.inputs {
		topic := fmt.Sprint(file.name, "-", scale)
		if _, err := b.admin.CreateTopic(context.Background(), topicPartitions, 1, nil, topic); err != nil {
			return nil, err
		}
		options := topicOptions(topic)
		sink := input{table: table{name: "sink", columns: file.columns},
			options: options + ", 'sink.partitioner' = 'round-robin'"}
		if _, err := measure(b.streamsql(file.declaration() + sink.declaration() + "INSERT INTO sink SELECT * FROM " +
			file.name)); err != nil {
			return nil, err
		}
		q.inputs[i].options = options +
			", 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'"
	}
	return q, nil
}

func (b *broker) checkWithFlink() error {
	if !b.withFlink {
		return nil
	}
	if _, err := measure(exec.Command("scripts/maven-jars", b.path(flinkKafkaFolder), flinkKafkaArtifact)); err != nil {
		return err
	}
	q, err := b.intervalJoin(b.scale * flinkCheckShare)
	if err != nil {
		return err
	}
	theirs, err := b.flink(q.declarations()+q.digest(q.sql), flinkMiniBatch...)
	if err != nil {
		return err
	}
	return b.check(q, "Flink", theirs.lastLine())
}
