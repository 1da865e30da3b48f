package main

import (
	"context"
	"fmt"
	"os/exec"
)

// kafkaSink copies a file to a topic as JSON, with a checkpoint every second, under each delivery guarantee.
func (l *lab) kafkaSink() error {
	b, err := l.startBroker()
	if err != nil {
		return err
	}
	defer b.stop()
	defer l.emptyDB()
	q, err := l.query("joins", "interval", l.scale)
	if err != nil {
		return err
	}
	file := q.inputs[0]
	var commands []starter
	for _, guarantee := range []string{"at-least-once", "exactly-once"} {
		if _, err := b.admin.CreateTopic(context.Background(), topicPartitions, 1, nil, guarantee); err != nil {
			return err
		}
		options := fmt.Sprintf("%s, 'sink.delivery-guarantee' = '%s'", topicOptions(guarantee), guarantee)
		sink := input{table: table{name: "sink", columns: file.columns}, options: options}
		script := file.declaration() + sink.declaration() + "INSERT INTO sink SELECT * FROM " + file.name
		commands = append(commands, func() *exec.Cmd {
			return l.streamsql(script, l.emptyDB(), "--set", "execution.checkpointing.interval=1s")
		})
	}
	runs, err := medians(l.repeats, commands...)
	if err != nil {
		return err
	}
	printHeader("Messages", "At least once"+figures, "Exactly once", "Time ÷ at least once")
	printRow(fmt.Sprint(scaled(orderRows, l.scale)), runs[0].String(), runs[1].String(),
		ratio(runs[1].wall, runs[0].wall))
	return nil
}

func topicOptions(topic string) string {
	return fmt.Sprintf("'connector' = 'kafka', 'topic' = '%s', 'format' = 'json', "+
		"'properties.bootstrap.servers' = '%s'",
		topic, brokerAddress)
}
