package kafka

import (
	"encoding/hex"
	"math"
	"testing"
)

func TestOffsetsWithoutIDsResumeAnywhere(t *testing.T) {
	stored, _ := hex.DecodeString("000000000000002a7fffffffffffffff")
	got, err := decodeExtent(stored)
	if want := (extent{next: 42, end: math.MaxInt64}); got != want || err != nil {
		t.Fatalf("got %v, %v, want %v", got, err, want)
	}
	if err := (topicIdentity{cluster: 1, topic: [16]byte{1}}).checkContinues(got.of, "t"); err != nil {
		t.Error(err)
	}
	if _, err := decodeExtent(stored[:15]); err == nil {
		t.Error("an offset that is cut short was accepted")
	}
}
