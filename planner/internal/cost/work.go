package cost

import "math"

// Work is counted in the time that probing a hash table with one row takes. Only the ratios matter.
const (
	perBuiltRow   = 2.0
	perScannedRow = 1.0
	perMergedRow  = 0.7
	perSortStep   = 0.3
	perPair       = 0.5  // gathered and tested
	perLoopPair   = 0.25 // tested in a block, where nothing is gathered
	perLookup     = 20.0
	perSpilledRow = 4.0 // written, and read back
)

// Hash is the work of a hash join that finds so many candidate pairs, and spills a share of its rows.
func Hash(build, probe, candidates, spilled float64) float64 {
	return build*perBuiltRow + probe + candidates*perPair + (build+probe)*spilled*perSpilledRow
}

// Merge is the work of merging sorted inputs.
func Merge(build, probe, candidates float64) float64 {
	return (build+probe)*perMergedRow + candidates*perPair
}

// Sort is the work of sorting.
func Sort(rows float64) float64 { return rows * (perBuiltRow + perSortStep*math.Log2(rows)) }

// Lookups is the work of finding each probe row's candidates through an index, less the scan of the
// table, which every other join needs and this one does not.
func Lookups(table, probe, candidates float64) float64 {
	return (probe+candidates)*perLookup - table*perScannedRow
}

// BlockLoop is the work of testing every pair, a block of rows at a time.
func BlockLoop(build, probe float64) float64 {
	return build*perBuiltRow + probe + build*probe*perLoopPair
}

// Loop is the work of testing every pair, a row at a time.
func Loop(build, probe float64) float64 {
	return BlockLoop(build, probe) + build*probe
}
