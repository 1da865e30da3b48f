package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/klauspost/compress/flate"
)

// A partition takes some hundred bytes of a checkpoint, and encoding makes several copies of the whole. So
// the partitions of a stream that has more than mostUnpacked are compressed one by one as they are encoded.
const mostUnpacked = 1000

// packedPartition is an entry of savedStream.Packed, which is a run of them in JSON, deflated.
type packedPartition struct {
	Name string `json:"name"`
	savedPartition
}

// savedCompactly is saved for a checkpoint's record.
func (s *stream) savedCompactly() (saved savedStream, err error) {
	if len(s.partitions)+len(s.unclaimed) <= mostUnpacked {
		return s.saved(), nil
	}
	saved = s.savedCounts()
	saved.Packed, err = packPartitions(s.savedPartitions)
	return saved, err
}

func packPartitions(partitions iter.Seq2[string, savedPartition]) ([]byte, error) {
	var packed bytes.Buffer
	deflated, err := flate.NewWriter(&packed, flate.BestSpeed)
	if err != nil {
		return nil, err
	}
	encoder := json.NewEncoder(deflated)
	for name, p := range partitions {
		if err := encoder.Encode(packedPartition{name, p}); err != nil {
			return nil, err
		}
	}
	err = deflated.Close()
	return packed.Bytes(), err
}

// UnmarshalJSON puts the packed partitions in Partitions.
func (s *savedStream) UnmarshalJSON(data []byte) error {
	type plain savedStream
	if err := json.Unmarshal(data, (*plain)(s)); err != nil || s.Packed == nil {
		return err
	}
	decoder := json.NewDecoder(flate.NewReader(bytes.NewReader(s.Packed)))
	s.Partitions, s.Packed = map[string]savedPartition{}, nil
	for {
		var entry packedPartition
		switch err := decoder.Decode(&entry); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		s.Partitions[entry.Name] = entry.savedPartition
	}
}
