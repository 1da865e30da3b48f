package settings

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// flinkPrefixes begin the keys of Flink's configuration, and of the file systems that it bundles.
// The families that hold our own keys are listed more narrowly, so that a wrong key there is an error.
var flinkPrefixes = []string{
	"akka.", "blob.", "classloader.", "client.", "cluster.", "env.", "execution.attached", "execution.batch",
	"execution.buffer-timeout", "execution.checkpointing.", "execution.savepoint.", "execution.shutdown-on-",
	"execution.sort", "execution.state-recovery.", "execution.target", "fs.", "heartbeat.", "high-availability",
	"io.", "jobmanager.", "kubernetes.", "metrics.", "pekko.", "pipeline.", "python.", "rest.", "restart-strategy",
	"s3.", "security.", "slot.", "slotmanager.", "sql-client.", "sql-gateway.", "state.backend", "state.changelog.",
	"state.checkpoint", "state.latency-track.", "state.savepoints.", "state.storage.", "table.builtin-",
	"table.catalog", "table.column-expansion-strategy", "table.display.", "table.dml-sync",
	"table.dynamic-table-options.", "table.exec.async", "table.exec.deduplicate.", "table.exec.interval-join.",
	"table.exec.legacy-", "table.exec.local-hash-agg.", "table.exec.mini-batch.allow-latency",
	"table.exec.operator-fusion-codegen.", "table.exec.rank.", "table.exec.resource.", "table.exec.shuffle-mode",
	"table.exec.simplify-operator-name-", "table.exec.sink.", "table.exec.sort.", "table.exec.source.cdc-events-duplicate",
	"table.exec.spill-compression.", "table.exec.uid.", "table.exec.window-agg.", "table.exec.emit.", "table.generated-code.",
	"table.optimizer.", "table.plan.", "table.planner", "table.resources.", "table.rtas-ctas.", "table.sql-dialect",
	"taskmanager.", "web.", "yarn.",
}

func isFlinkKey(name string) bool {
	return slices.ContainsFunc(flinkPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isSlip reports whether name is closer to one of our keys than any key of Flink's is.
func isSlip(name, ours string) bool { return levenshtein.ComputeDistance(name, ours) <= 2 }
