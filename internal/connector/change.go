package connector

import "github.com/streamsql/streamsql/internal/vector"

// A source of changes need not know every value of a row. The engine keeps each table's live rows, and
// completes a change from them:
//
//   - In a table with a key, only the key of a -U or a -D is looked at. Its other values may be anything,
//     and nothing is computed from them.
//   - In a table without a key, a retraction is matched by all of Layout.Fields, and not by metadata. One
//     that matches no row and may hold only a key is an error that asks for the PRIMARY KEY.
//   - In a table with a key whose source gives Retractions, a STRING or BYTES field that is not part of
//     the key may be Unchanged.

// Unchanged stands for the value that a field had before the change, such as a long value that
// PostgreSQL leaves out of its log. It is not UTF-8, and its bytes were drawn at random.
const Unchanged = "\xff\x9c\x1e\x47\xd2\x08\xb5\x6a\xe3\x71\x2f\xc4\x90\x5d\xa8\x36\xfb"

// IsUnchanged reports whether a value of a STRING or BYTES column is Unchanged.
func IsUnchanged(column *vector.Vector, row int) bool { return string(column.Bytes(row)) == Unchanged }
