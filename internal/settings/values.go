package settings

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
)

func indexOf(text string, names []string) (int, error) {
	if at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); at >= 0 {
		return at, nil
	}
	if nearest, ok := diag.Nearest(text, names); ok {
		return 0, fmt.Errorf("'%s' is not one of its values; did you mean '%s'?", text, nearest)
	}
	return 0, fmt.Errorf("'%s' is not one of '%s'", text, strings.Join(names, "', '"))
}

func parseText(text string) (string, error) { return text, nil }

func parseBool(text string) (bool, error) {
	index, err := indexOf(text, []string{"false", "true"})
	return index == 1, err
}

const leastMemory = 64 << 20

// parseMemory counts in powers of 1024 whether or not the unit has an i, as Flink does.
func parseMemory(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	count, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
	unit = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(unit)), "b"), "i")
	power := slices.Index([]string{"", "k", "m", "g", "t"}, unit)
	bytes := math.Ldexp(count, 10*power)
	switch {
	case err != nil || power < 0 || bytes > 1<<50:
		return 0, fmt.Errorf("'%s' is not a size such as 256MiB or 2GiB", text)
	case bytes < leastMemory:
		return 0, fmt.Errorf("'%s' is too little: the least is %s", text, formatMemory(leastMemory))
	}
	return int64(bytes), nil
}

func formatMemory(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && bytes%1024 == 0 {
		bytes, units = bytes/1024, units[1:]
	}
	return strconv.FormatInt(bytes, 10) + units[0]
}

func parseZone(name string) (*time.Location, error) {
	if strings.EqualFold(name, "default") {
		return time.UTC, nil
	}
	return text.Zone(name)
}

var boundedJoins = []string{
	"HashJoin", "HybridHashJoin", "GraceHashJoin", "SortMergeJoin", "IndexNestedLoopJoin",
	"BlockNestedLoopJoin", "NestedLoopJoin",
}

func parseJoinAlgorithm(text string) (string, error) {
	index, err := indexOf(text, append([]string{"auto"}, boundedJoins...))
	if index == 0 {
		return "", err
	}
	return boundedJoins[index-1], nil
}

func spellJoinAlgorithm(name string) string { return cmp.Or(name, "auto") }

var operators = append([]string{
	"SymmetricHashJoin", "MultiJoin", "BroadcastHashJoin", "LookupJoin", "TemporalJoin", "ShuffleHashJoin",
	"ThresholdJoin", "HashAgg", "SortAgg",
}, boundedJoins...)

func parseOperators(text string) ([]string, error) {
	var names []string
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		if strings.EqualFold(word, "none") {
			continue
		}
		index, err := indexOf(word, operators)
		if err != nil {
			return nil, err
		}
		names = append(names, operators[index])
	}
	return names, nil
}

func spellOperators(names []string) string { return cmp.Or(strings.Join(names, ","), "none") }
