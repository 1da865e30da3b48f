package protobuf

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/vector"
)

const everyKind = `syntax = "proto2";
message All {
	message Inner { optional sint32 a = 1; repeated fixed32 b = 2 [packed = true]; }
	optional int32 a = 1; optional uint32 b = 2; optional uint64 c = 3; optional sint64 d = 4; optional sfixed32 e = 5;
	optional bool f = 6; optional bytes g = 7; optional Inner h = 8; repeated Inner i = 9; repeated int64 j = 10;
	map<int32, Inner> k = 11; oneof o { Inner l = 12; int32 m = 13; } optional group N = 14 { optional int32 a = 1; }
	optional fixed64 far = 5000;
}`

// FuzzMessages expects a message that has been read into columns and written again to mean, to the library, what it
// meant before.
func FuzzMessages(f *testing.F) {
	must := func(t testing.TB, err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	compiled, err := compile(f.Context(), "all.proto", everyKind, nil)
	must(f, err)
	message := compiled.files[0].Messages().Get(0)
	fields, err := inferColumns(message)
	must(f, err)
	reader, err := compiler{}.message(message, fields, format.Every(len(fields)))
	must(f, err)
	write, err := writers{}.message(message, fields)
	must(f, err)
	for _, seed := range []string{
		"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x10\x02\x18\x03\x20\x03\x2d\xff\xff\xff\xff\x30\x02\x3a\x01a",
		"\x42\x02\x08\x01\x42\x06\x12\x04\x01\x00\x00\x00\x4a\x00\x50\x01\x52\x02\x02\x03",
		"\x5a\x06\x08\x02\x12\x02\x08\x01\x5a\x02\x08\x02\x62\x02\x08\x01\x68\x01\x62\x00\x73\x08\x01\x74",
		"\x3a\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded := format.DecodeEach([][]byte{append([]byte{}, data...)}, fields, len(fields),
			func(message []byte, columns []*vector.Vector) error { return reader.read(&scratch{}, message, columns) })
		want, got := dynamicpb.NewMessage(message), dynamicpb.NewMessage(message)
		if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, want); err != nil {
			return
		}
		if len(decoded.Unreadable) > 0 {
			t.Fatal(decoded.Unreadable[0].Reason)
		}
		encoded, err := write(nil, decoded.Rows.Columns, 0)
		must(t, err)
		must(t, proto.Unmarshal(encoded, got))
		if !proto.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
