package catalog

import (
	"math"
	"math/bits"

	"github.com/streamsql/streamsql/internal/vector"
)

// Statistics is what ANALYZE TABLE found.
type Statistics struct {
	Rows     float64 `json:"rows"`
	RowBytes float64 `json:"row_bytes"`
	// Distinct estimates the different values of each physical column.
	Distinct []float64 `json:"distinct"`
}

// Analyzer gathers statistics in one pass, in a kilobyte for each column.
type Analyzer struct {
	rows, bytes float64
	sketches    []sketch
	hashes      []uint64
}

// NewAnalyzer returns an analyzer of rows with so many columns.
func NewAnalyzer(columns int) *Analyzer { return &Analyzer{sketches: make([]sketch, columns)} }

// Add takes rows into account.
func (a *Analyzer) Add(rows *vector.Batch) {
	a.rows += float64(rows.Len)
	for i, column := range rows.Columns {
		a.bytes += float64(column.RangeBytes(0, rows.Len))
		a.hashes = vector.Hash(a.hashes[:0], rows.Columns[i:i+1], rows.Len)
		for _, hash := range a.hashes {
			a.sketches[i].add(hash)
		}
	}
}

// Statistics describes the rows so far.
func (a *Analyzer) Statistics() *Statistics {
	statistics := &Statistics{Rows: a.rows, RowBytes: a.bytes / max(a.rows, 1)}
	for i := range a.sketches {
		statistics.Distinct = append(statistics.Distinct, min(math.Round(a.sketches[i].estimate()), a.rows))
	}
	return statistics
}

const sketchBits = 10

// sketch is a HyperLogLog, whose standard error at this size is about 3%. Each register holds the
// longest run of leading zeros, plus one, among the hashes that fall to it.
type sketch [1 << sketchBits]uint8

func (s *sketch) add(hash uint64) {
	register := &s[hash>>(64-sketchBits)]
	*register = max(*register, uint8(bits.LeadingZeros64(hash<<sketchBits|1<<(sketchBits-1)))+1)
}

func (s *sketch) estimate() float64 {
	const registers = 1 << sketchBits
	const bias = 0.7213 / (1 + 1.079/registers)
	var sum, empty float64
	for _, register := range s {
		sum += math.Ldexp(1, -int(register))
		if register == 0 {
			empty++
		}
	}
	estimate := bias * registers * registers / sum
	if estimate <= 2.5*registers && empty > 0 {
		return registers * math.Log(registers/empty) // few values: count by the registers left empty
	}
	return estimate
}
