package export

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/settings"
)

const (
	checkpointKey = "execution.checkpointing.interval"
	duplicatesKey = "table.exec.source.cdc-events-duplicate"
	latencyKey    = "table.exec.mini-batch.allow-latency"
	modeKey       = "execution.runtime-mode"
	syncKey       = "table.dml-sync"
	zoneKey       = "table.local-time-zone"

	batchMode, streamingMode = "batch", "streaming"

	miniBatchKey     = "table.exec.mini-batch.enabled"
	miniBatchSizeKey = "table.exec.mini-batch.size"
)

// sharedKeys mean the same to both engines.
var sharedKeys = []string{
	checkpointKey, zoneKey, miniBatchKey, miniBatchSizeKey, settings.PipelineNameKey, settings.WorkersKey,
	"table.exec.source.idle-timeout", "table.exec.state.ttl",
}

func setSQL(key, value string) string { return "SET " + quoteText(key) + " = " + quoteText(value) }

// tell gives Flink a setting, unless it has that value already.
func (e *Exporter) tell(key, value string) {
	if known, ok := e.told[key]; !ok || known != value {
		e.told[key] = value
		e.command("%s", setSQL(key, value))
	}
}

// suggest gives Flink a setting, unless the script has.
func (e *Exporter) suggest(key, value string) {
	if _, ok := e.told[key]; !ok {
		e.tell(key, value)
	}
}

func (e *Exporter) forget(key string) {
	if _, ok := e.told[key]; ok {
		delete(e.told, key)
		e.command("RESET %s", quoteText(key))
	}
}

// share gives Flink the value that one of sharedKeys has now.
func (e *Exporter) share(key string) {
	switch value := e.settings.Values()[key]; {
	case value == "", value == settings.FormatDuration(0):
		e.forget(key)
	default:
		e.tell(key, value)
	}
}

// shareChanged gives Flink the time zone, whose default differs, and what the command line has set.
func (e *Exporter) shareChanged() {
	defaults := settings.Default()
	usual, current := defaults.Values(), e.settings.Values()
	for _, key := range sharedKeys {
		if key == zoneKey || current[key] != usual[key] {
			e.share(key)
		}
	}
	if e.settings.MiniBatch {
		e.share(miniBatchSizeKey)
		e.suggest(latencyKey, "1 s")
	}
}

// SetFlink gives Flink one of its own settings.
func (e *Exporter) SetFlink(key, value string) {
	if connector.IsSecret(key) {
		e.Secrets = append(e.Secrets, value)
	}
	if key != syncKey {
		e.tell(key, value)
	}
}

func (e *Exporter) set(node *ast.Set) error {
	if node.Option == nil {
		e.warn("SET without a key is left out: it lists this engine's settings")
		return nil
	}
	key := strings.ToLower(strings.TrimSpace(node.Option.Key))
	err := e.settings.Set(key, node.Option.Value)
	switch {
	case settings.IsFlinkOnly(err):
		e.SetFlink(node.Option.Key, node.Option.Value)
	case err != nil:
		return err
	case slices.Contains(sharedKeys, key):
		e.share(key)
	case key != modeKey: // which is told with each query
		e.warn("setting '%s' is left out: Flink has none like it", key)
	}
	return nil
}

func (e *Exporter) reset(node *ast.Reset) error {
	if node.Key == (ast.Ident{}) {
		e.settings = e.initial
		for _, key := range slices.Sorted(maps.Keys(e.told)) {
			e.forget(key)
		}
		return nil
	}
	err := e.settings.Reset(node.Key.Name, &e.initial)
	if errors.Is(err, settings.ErrNoEffect) {
		e.forget(node.Key.Name)
		return nil
	}
	e.forget(strings.ToLower(strings.TrimSpace(node.Key.Name)))
	return err
}
