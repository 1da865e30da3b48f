package settings

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
)

// key is one setting as SET names it. Its set reads whatever its get spells.
type key struct {
	name string
	get  func(*Settings) string
	set  func(*Settings, string) error
}

// field makes a key of the part of Settings that at points to.
func field[T any](name string, at func(*Settings) *T, parse func(string) (T, error), spell func(T) string) key {
	return key{
		name: name,
		get:  func(s *Settings) string { return spell(*at(s)) },
		set: func(s *Settings, text string) error {
			value, err := parse(strings.TrimSpace(text))
			if err == nil {
				*at(s) = value
			}
			return err
		},
	}
}

// choice makes a key whose values are numbered as their names are.
func choice[T ~uint8](name string, at func(*Settings) *T, names ...string) key {
	parse := func(text string) (T, error) {
		index, err := indexOf(text, names)
		return T(index), err
	}
	return field(name, at, parse, func(value T) string { return names[value] })
}

func count(name string, at func(*Settings) *int, least, most int) key {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("'%s' is not a whole number from %d to %d", text, least, most)
		}
		return n, nil
	}
	return field(name, at, parse, strconv.Itoa)
}

func duration(name string, at func(*Settings) *time.Duration) key {
	parse := func(text string) (time.Duration, error) {
		if strings.EqualFold(text, "off") {
			return 0, nil
		}
		return ParseDuration(text)
	}
	return field(name, at, parse, FormatDuration)
}

// The keys that have a flag, or that do more than set a field.
const (
	EmitKey         = "result.emit"
	MemoryKey       = "memory.limit"
	OnChangeKey     = "pipeline.on-change"
	PipelineNameKey = "pipeline.name"
	StateTTLKey     = "table.exec.state.ttl"
	WorkersKey      = "parallelism.default"
)

var keys = []key{
	field("debug.check-changelogs", func(s *Settings) *bool { return &s.CheckChangelogs },
		parseBool, strconv.FormatBool),
	count("debug.step-rows", func(s *Settings) *int { return &s.StepRows }, 0, 1<<24),
	duration("execution.checkpointing.interval", func(s *Settings) *time.Duration { return &s.CheckpointInterval }),
	choice("execution.runtime-mode", func(s *Settings) *RuntimeMode {
		return &s.RuntimeMode
	}, "automatic", "batch", "streaming"),
	field("join.algorithm", func(s *Settings) *string {
		return &s.JoinAlgorithm
	}, parseJoinAlgorithm, spellJoinAlgorithm),
	choice("late-rows", func(s *Settings) *Policy { return &s.LateRows }, "warn", "fail", "allow"),
	field(MemoryKey, func(s *Settings) *int64 { return &s.MemoryLimit }, parseMemory, formatMemory),
	count(WorkersKey, func(s *Settings) *int { return &s.Workers }, 1, 1024),
	field(PipelineNameKey, func(s *Settings) *string { return &s.PipelineName }, parseText, strings.Clone),
	choice(OnChangeKey, func(s *Settings) *OnChange { return &s.OnChange }, "refuse", "continue"),
	choice(EmitKey, func(s *Settings) *Emit { return &s.Emit }, "changelog", "upsert", "table"),
	count("state.key-buckets", func(s *Settings) *int { return &s.KeyBuckets }, 1, 4096),
	duration("state.time-bucket", func(s *Settings) *time.Duration { return &s.TimeBucket }),
	choice("state.unbounded", func(s *Settings) *Policy { return &s.UnboundedState }, "warn", "fail", "allow"),
	field("table.exec.disabled-operators", func(s *Settings) *[]string {
		return &s.DisabledOperators
	}, parseOperators, spellOperators),
	field("table.exec.mini-batch.enabled", func(s *Settings) *bool {
		return &s.MiniBatch
	}, parseBool, strconv.FormatBool),
	count("table.exec.mini-batch.size", func(s *Settings) *int { return &s.MiniBatchSize }, 1, 1<<30),
	duration("table.exec.source.idle-timeout", func(s *Settings) *time.Duration { return &s.IdleTimeout }),
	duration(StateTTLKey, func(s *Settings) *time.Duration { return &s.StateTTL }),
	field("table.local-time-zone", func(s *Settings) **time.Location {
		return &s.TimeZone
	}, parseZone, (*time.Location).String),
	field("table.optimizer.join-reorder-enabled", func(s *Settings) *bool { return &s.JoinReorder },
		parseBool, strconv.FormatBool),
}

// find returns a key by its name, ignoring case.
func find(name string) (key, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	if at := slices.IndexFunc(keys, func(k key) bool { return k.name == lower }); at >= 0 {
		return keys[at], nil
	}
	// A slip in one of our keys may well begin as Flink's do, so it is looked for first.
	nearest, isNear := diag.Nearest(lower, Keys())
	if isFlinkKey(lower) && (!isNear || !isSlip(lower, nearest)) {
		return key{}, fmt.Errorf("'%s' %w", name, ErrNoEffect)
	}
	err := diag.Errorf(0, "unknown setting '%s'", name)
	if isNear {
		return key{}, err.WithHint("did you mean '%s'?", nearest)
	}
	return key{}, err.WithHint("SET without a key lists the settings")
}

// Keys returns the names of the settings, sorted.
func Keys() []string {
	names := make([]string, len(keys))
	for i, k := range keys {
		names[i] = k.name
	}
	return names
}

// Set changes one setting. On an error, which may be ErrNoEffect or ErrUnsupported, nothing changes.
func (s *Settings) Set(name, value string) error {
	k, err := find(name)
	if errors.Is(err, ErrNoEffect) {
		return cmp.Or(checkFlinkValue(name, value), err)
	}
	if err != nil {
		return err
	}
	if err := k.set(s, value); err != nil {
		return diag.Errorf(0, "setting '%s': %v", k.name, err)
	}
	return nil
}

// Reset gives one setting the value that it has in initial. Its errors are those of Set.
func (s *Settings) Reset(name string, initial *Settings) error {
	k, err := find(name)
	if err != nil {
		return err
	}
	return k.set(s, k.get(initial))
}

// Values spells every setting as Set reads it.
func (s *Settings) Values() map[string]string {
	values := make(map[string]string, len(keys))
	for _, k := range keys {
		values[k.name] = k.get(s)
	}
	return values
}

// QueryValues returns those of Values that belong to a query, and not to the process that runs it.
func (s *Settings) QueryValues() map[string]string {
	values := s.Values()
	for _, name := range []string{EmitKey, MemoryKey, OnChangeKey, PipelineNameKey, WorkersKey} {
		delete(values, name)
	}
	return values
}

// resultKeys are the settings that a streaming query's result, or the layout of its state, depends on.
var resultKeys = []string{
	"execution.runtime-mode", "state.key-buckets", "state.time-bucket", "table.exec.mini-batch.enabled",
	"table.exec.mini-batch.size", "table.exec.state.ttl", "table.local-time-zone",
}

// ResultValues returns those of Values that may not change while a job keeps its state.
func (s *Settings) ResultValues() map[string]string {
	all, values := s.Values(), make(map[string]string, len(resultKeys))
	for _, name := range resultKeys {
		values[name] = all[name]
	}
	return values
}
