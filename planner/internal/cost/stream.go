package cost

// A stream join also pays for the memory that it holds. These are in the unit of work.go.
const (
	perCopiedByte = 1.0 / 64
	perKeptByte   = 1.0 / 16
	perIndexedRow = 1.0
)

// Keep is the work of storing so many changes of a stream under some indexes, and the price of the rows that
// are held at once. Each is so many bytes wide.
func Keep(changes, held, width float64, indexes int) float64 {
	const indexEntry = 16
	more := float64(max(indexes-1, 0))
	return changes*(perBuiltRow+more*perIndexedRow+width*perCopiedByte) + held*(width+more*indexEntry)*perKeptByte
}

// Probe is the work of looking up so many rows in a store, and testing the candidates.
func Probe(rows, candidates float64) float64 { return rows + candidates*perPair }

// Give is the work of building so many rows of a stream join's output.
func Give(rows, width float64) float64 { return rows * (perPair + width*perCopiedByte) }
