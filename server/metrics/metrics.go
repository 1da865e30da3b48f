// Package metrics serves what a database is running, in Prometheus's format.
package metrics

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/streamsql/streamsql/engine"
)

// Handler answers with the figures of the process and of its activities.
func Handler(activities func() []engine.Activity) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector(activities), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// The label is "query" because Prometheus gives "job" a meaning of its own.
func ofQuery(name, help string, more ...string) *prometheus.Desc {
	return prometheus.NewDesc("streamsql_"+name, help, append([]string{"query"}, more...), nil)
}

var (
	rowsOut       = ofQuery("output_rows_total", "Changes that the query has emitted.")
	stateBytes    = ofQuery("state_bytes", "Size of the query's state, in memory and on disk.")
	checkpointAge = ofQuery("checkpoint_age_seconds", "Time since the query's last checkpoint.")
	rowsIn        = ofQuery("source_rows_total", "Rows read from the source.", "source")
	lateRows      = ofQuery("late_rows_total", "Rows of the source that were left out as late.", "source")
	rejectedRows  = ofQuery("rejected_rows_total", "Records that were unreadable or too far ahead.", "source")
	lag           = ofQuery("source_lag", "Input not read yet: bytes of files, or records of Kafka.", "source", "unit")
	retained      = ofQuery("source_retained_bytes", "Log that the source's replication slot holds back.", "source")
	watermark     = ofQuery("watermark_seconds", "The source's watermark, since 1970.", "source")
)

type collector func() []engine.Activity

// Describe declares nothing, since the series come and go with the queries.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for _, activity := range c() {
		report := func(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels ...string) {
			metric, err := prometheus.NewConstMetric(desc, kind, value, append([]string{activity.Name}, labels...)...)
			if err == nil { // a name that is not UTF-8 cannot be a label
				out <- metric
			}
		}
		report(rowsOut, prometheus.CounterValue, float64(activity.RowsOut))
		report(stateBytes, prometheus.GaugeValue, float64(activity.StateBytes))
		if !activity.Checkpointed.IsZero() {
			report(checkpointAge, prometheus.GaugeValue, time.Since(activity.Checkpointed).Seconds())
		}
		for _, source := range activity.Sources {
			report(rowsIn, prometheus.CounterValue, float64(source.Rows), source.Table)
			report(lateRows, prometheus.CounterValue, float64(source.Late), source.Table)
			report(rejectedRows, prometheus.CounterValue, float64(source.Unreadable), source.Table)
			report(lag, prometheus.GaugeValue, float64(source.Lag()), source.Table, source.Unit)
			if source.RetainedBytes > 0 {
				report(retained, prometheus.GaugeValue, float64(source.RetainedBytes), source.Table)
			}
			if !source.Watermark.IsZero() {
				report(watermark, prometheus.GaugeValue, float64(source.Watermark.UnixMilli())/1000, source.Table)
			}
		}
	}
}
