package settings

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestSetReadsBackWhatItSpells(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"execution.runtime-mode", "BATCH", "batch"},
		{"Execution.Checkpointing.Interval", "90000", "90 s"},
		{"execution.checkpointing.interval", "1.5h", "90 min"},
		{"table.exec.state.ttl", "off", "0 s"},
		{"memory.limit", "256m", "256MiB"},
		{"memory.limit", "1.5 GB", "1536MiB"},
		{"parallelism.default", " 3 ", "3"},
		{"join.algorithm", "gracehashjoin", "GraceHashJoin"},
		{"table.exec.disabled-operators", "hashjoin, NestedLoopJoin", "HashJoin,NestedLoopJoin"},
		{"table.exec.mini-batch.enabled", "TRUE", "true"},
		{"table.local-time-zone", "Asia/Tokyo", "Asia/Tokyo"},
		{"table.local-time-zone", "GMT-08:00", "GMT-08:00"},
	} {
		s, initial := Default(), Default()
		if err := s.Set(c.key, c.value); err != nil {
			t.Errorf("%s = %s: %v", c.key, c.value, err)
		}
		if got := s.Values()[strings.ToLower(c.key)]; got != c.want {
			t.Errorf("%s = %s reads back as %s, want %s", c.key, c.value, got, c.want)
		}
		if err := s.Reset(c.key, &initial); err != nil || !maps.Equal(s.Values(), initial.Values()) {
			t.Errorf("resetting %s left %v, error %v", c.key, s.Values(), err)
		}
	}
}

func TestSetRefuses(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"late-row", "fail", "did you mean 'late-rows'"},
		{"execution.checkpointing.intervall", "1 s", "did you mean 'execution.checkpointing.interval'"},
		{"pipeline.nme", "x", "did you mean 'pipeline.name'"},
		{"table.exec.state.tll", "1 h", "did you mean 'table.exec.state.ttl'"},
		{"colour", "red", "unknown setting 'colour'"},
		{"late-rows", "drop", "'warn', 'fail', 'allow'"},
		{"memory.limit", "1MiB", "the least is 64MiB"},
		{"memory.limit", "lots", "not a size"},
		{"parallelism.default", "0", "from 1 to"},
		{"join.algorithm", "HashJion", "did you mean 'HashJoin'"},
		{"table.local-time-zone", "Mars/Base", "not a time zone"},
	} {
		s, initial := Default(), Default()
		err := s.Set(c.key, c.value)
		if err == nil || errors.Is(err, ErrNoEffect) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s = %s: got %v, want %q", c.key, c.value, err, c.want)
		}
		if !maps.Equal(s.Values(), initial.Values()) {
			t.Errorf("%s = %s was refused but changed the settings", c.key, c.value)
		}
	}
}

func TestFlinkKeysHaveNoEffect(t *testing.T) {
	for _, key := range []string{
		"execution.checkpointing.mode", "execution.checkpointing.timeout", "state.backend.type", "pipeline.jars",
		"table.exec.mini-batch.allow-latency", "sql-client.execution.result-mode", "table.dml-sync",
	} {
		s := Default()
		if err := s.Set(key, "x"); !errors.Is(err, ErrNoEffect) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestFlinkKeysThatChangeResultsAreRefused(t *testing.T) {
	for _, c := range []struct {
		key, value string
		want       error
	}{
		{"table.exec.legacy-cast-behaviour", "ENABLED", ErrUnsupported},
		{"table.exec.legacy-cast-behaviour", "disabled", ErrNoEffect},
		{"Table.Exec.Sink.Not-Null-Enforcer", "DROP", ErrUnsupported},
		{"table.exec.sink.not-null-enforcer", "ERROR", ErrNoEffect},
		{"table.exec.sink.type-length-enforcer", "TRIM_PAD", ErrUnsupported},
		{"execution.state-recovery.path", "file:///savepoint", ErrUnsupported},
	} {
		s := Default()
		if err := s.Set(c.key, c.value); !errors.Is(err, c.want) {
			t.Errorf("%s = %s: got %v", c.key, c.value, err)
		}
	}
	for key := range fixedFlinkSettings {
		s := Default()
		if err := s.Set(key, "other"); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestKeysAreSorted(t *testing.T) {
	if !slices.IsSorted(Keys()) {
		t.Error(Keys())
	}
}
