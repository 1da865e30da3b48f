package report

import "time"

// Operator counts what one node of a running plan has done since its query was started or resumed.
type Operator struct {
	// ID counts the nodes from 1, in the order of EXPLAIN. Parent is the ID of the node that reads it, or 0.
	ID, Parent int
	// Title and Details are the node's lines of EXPLAIN.
	Title   string
	Details []string
	// Freeing says what frees the node's state. It is empty if it keeps none by key.
	Freeing                             string
	RowsIn, RowsOut, LateRows           int64
	StateBytes, StateRows, SpilledBytes int64
	// Time is without that of the inputs.
	Time    time.Duration
	HotKeys []HotKey
}

// HotKey is a key with a large share of the recent rows of an operator's input, as estimated from a sample.
type HotKey struct {
	// Key is spelled as "o.user_id = 7".
	Key   string
	Share float64
}
