package sql

import "github.com/streamsql/streamsql/internal/diag"

// A statement's text, syntax tree and plan cannot spill. The parser therefore adds up what they will take as it
// reads, and refuses the statement before it has used more. The costs are measured peaks, in bytes.
const (
	// budgetPercent of the memory limit may go to one statement.
	budgetPercent = 75

	costOfByte  = 3  // the text, its normal form, and the values of its constants
	costOfToken = 16 // while the statement is parsed
	// costOfRowValue is for a constant of a VALUES list, which is packed into a column as it is bound.
	costOfRowValue = 72
	// costOfListValue is for a constant of an IN list, which stays an expression.
	costOfListValue = 360
	// costOfPiece is for any other operand or operator, which is also a node of TiDB's tree.
	costOfPiece = 320
)

// budget is the memory that a statement may still take. The zero value has no limit.
type budget struct{ limit, spent int64 }

// spend fails at pos if the statement no longer fits.
func (b *budget) spend(bytes int, pos diag.Pos) {
	b.spent += int64(bytes)
	if b.limit > 0 && b.spent > b.limit/100*budgetPercent {
		fail(diag.LimitExceeded.Errorf(pos, "the statement is too large for the memory limit of %d MiB", b.limit>>20).
			WithHint("split it, load the values from a file, or raise --memory"))
	}
}

// LongestStatement returns a length in bytes past which any statement is refused under a memory limit.
func LongestStatement(memoryLimit int64) int {
	return int(min(maxStatementBytes, memoryLimit/100*budgetPercent/costOfByte))
}
