package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/streamsql/streamsql/internal/diag"
)

// The errors of a setting that only Flink has. One without effect deserves a notice, not a failure.
var (
	ErrNoEffect    = errors.New("is a Flink setting that has no effect here")
	ErrUnsupported = errors.New("changes results in Flink, and is not supported here")
)

// IsFlinkOnly reports whether an error of Set or Reset says that the setting is one that only Flink has.
func IsFlinkOnly(err error) bool {
	return errors.Is(err, ErrNoEffect) || errors.Is(err, ErrUnsupported)
}

// fixedFlinkSettings has those of Flink's settings that change which rows a query gives. Each has the
// value under which Flink does what we do, and the way to get the effect of the others.
var fixedFlinkSettings = map[string]struct{ value, instead string }{
	"execution.savepoint.path":                   {"", savepointAdvice},
	"execution.state-recovery.path":              {"", savepointAdvice},
	"table.column-expansion-strategy":            {"", "list the columns in place of *"},
	"table.exec.emit.allow-lateness":             {"0", "give the WATERMARK a longer delay"},
	"table.exec.emit.early-fire.enabled":         {"false", "group by FLOOR(time TO unit) in place of the window"},
	"table.exec.emit.late-fire.enabled":          {"false", "give the WATERMARK a longer delay"},
	"table.exec.legacy-cast-behaviour":           {"DISABLED", "write TRY_CAST where a failed cast should give NULL"},
	"table.exec.sink.nested-constraint-enforcer": {"IGNORE", "check the fields in the query"},
	"table.exec.sink.not-null-enforcer":          {"ERROR", "leave such rows out with WHERE .. IS NOT NULL"},
	"table.exec.sink.type-length-enforcer":       {"IGNORE", "cut or pad text with SUBSTRING or RPAD"},
	"table.exec.sort.default-limit":              {"-1", "write LIMIT in the query"},
	"table.sql-dialect":                          {"default", "write the script in Flink's default dialect"},
}

const savepointAdvice = "Flink's savepoints cannot be read; with --db, a job resumes from its own checkpoint"

// checkFlinkValue refuses a value that would make Flink give other rows than we do.
func checkFlinkValue(name, value string) error {
	fixed, ok := fixedFlinkSettings[strings.ToLower(strings.TrimSpace(name))]
	if !ok || strings.EqualFold(fixed.value, strings.TrimSpace(value)) {
		return nil
	}
	return diag.NotSupported.Wrap(fmt.Errorf("'%s' = '%s' %w\nhint: %s", name, value, ErrUnsupported, fixed.instead))
}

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
	"table.exec.simplify-operator-name-", "table.exec.sink.", "table.exec.sort.",
	"table.exec.source.cdc-events-duplicate", "table.exec.spill-compression.", "table.exec.uid.",
	"table.exec.window-agg.", "table.exec.emit.", "table.generated-code.", "table.optimizer.", "table.plan.",
	"table.planner", "table.resources.", "table.rtas-ctas.", "table.sql-dialect", "taskmanager.", "web.", "yarn.",
}

func isFlinkKey(name string) bool {
	return slices.ContainsFunc(flinkPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isSlip reports whether name is closer to one of our keys than any key of Flink's is.
func isSlip(name, ours string) bool { return levenshtein.ComputeDistance(name, ours) <= 2 }
