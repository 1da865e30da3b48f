package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{
		"INET_ATON": plain(types.BigInt, "text", addressToNumber),
		"INET_NTOA": plain(types.String, "integer", func(r *row) error {
			n := r.int(0)
			if n < 0 || n > math.MaxUint32 {
				return r.putNull()
			}
			return r.putData(fmt.Appendf(r.out.Data, "%d.%d.%d.%d", byte(n>>24), byte(n>>16), byte(n>>8), byte(n)))
		}),
	})
}

// addressToNumber reads an IPv4 address. The last part of a short one is the last byte: 127.1 is 127.0.0.1.
func addressToNumber(r *row) error {
	const size = 4
	parts := strings.SplitN(r.text(0), ".", size)
	var address uint64
	for i, part := range parts {
		octet, err := strconv.ParseUint(part, 10, 8)
		if err != nil {
			return r.putNull()
		}
		if i < len(parts)-1 {
			octet <<= 8 * (size - 1 - i)
		}
		address |= octet
	}
	return r.putInt(int64(address))
}
