package expr

import (
	"crypto"
	_ "crypto/md5" // each registers its crypto.Hash
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

func init() {
	define(map[string]function{
		"MD5": digest(crypto.MD5), "SHA1": digest(crypto.SHA1), "SHA224": digest(crypto.SHA224),
		"SHA256": digest(crypto.SHA256), "SHA384": digest(crypto.SHA384), "SHA512": digest(crypto.SHA512),
		"SHA2": fallible(types.String, "bytes, integer", sha2),

		"ASCII": plain(types.Int, "text", func(r *row) error {
			first, size := utf8.DecodeRune(r.bytes(0))
			return r.putInt(int64(first) * bit(size > 0))
		}),
		"CHR": plain(types.String, "integer", func(r *row) error {
			if r.int(0) < 0 {
				return r.putText("")
			}
			return r.putData(utf8.AppendRune(r.out.Data, rune(r.int(0)%256)))
		}),
		"BIN": plain(types.String, "integer", func(r *row) error {
			return r.putData(strconv.AppendUint(r.out.Data, uint64(r.int(0)), 2))
		}),
		"HEX":   {resolve: resolveHex, kernel: each(toHex)},
		"UNHEX": plain(types.Bytes, "text", fromHex),
		"TO_BASE64": plain(types.String, "bytes", func(r *row) error {
			return r.putData(base64.StdEncoding.AppendEncode(r.out.Data, r.bytes(0)))
		}),
		"FROM_BASE64": fallible(types.String, "text", fromBase64),

		"UUID": {resolve: returns(types.String, ""), volatile: true, kernel: each(func(r *row) error {
			return r.putText(uuid.NewString())
		})},
		"TYPEOF": {resolve: matching("value, condition?", func(c *Call) (Expr, error) {
			return Text(c.Args[0].Type().String()), nil
		})},
	})
}

// putFound takes text that may be missing, or may not be valid UTF-8.
func (r *row) putFound(value string, found bool) error {
	if !found {
		return r.putNull()
	}
	return r.putData(appendValid(r.out.Data, value))
}

func digest(algorithm crypto.Hash) function {
	return plain(types.String, "bytes", func(r *row) error { return putDigest(r, algorithm) })
}

func putDigest(r *row, algorithm crypto.Hash) error {
	hash := algorithm.New()
	hash.Write(r.bytes(0))
	return r.putData(hex.AppendEncode(r.out.Data, hash.Sum(nil)))
}

var sha2ByBits = map[int64]crypto.Hash{224: crypto.SHA224, 256: crypto.SHA256, 384: crypto.SHA384, 512: crypto.SHA512}

func sha2(r *row) error {
	algorithm, ok := sha2ByBits[r.int(1)]
	if !ok {
		return fmt.Errorf("SHA2 has 224, 256, 384 or 512 bits, not %d", r.int(1))
	}
	return putDigest(r, algorithm)
}

func resolveHex(c *Call) (Expr, error) {
	if len(c.Args) == 1 && c.Args[0].Type().IsInteger() {
		return typed(c, types.String)
	}
	return returns(types.String, "bytes")(c)
}

func toHex(r *row) error {
	if r.args[0].Storage == types.StoreInt {
		return r.putData(fmt.Appendf(r.out.Data, "%X", uint64(r.int(0))))
	}
	return r.putData(fmt.Appendf(r.out.Data, "%X", r.bytes(0)))
}

func fromHex(r *row) error {
	digits := r.text(0)
	data, err := hex.AppendDecode(r.out.Data, []byte("0"[:len(digits)%2]+digits))
	if err != nil {
		return r.putNull()
	}
	return r.putData(data)
}

func fromBase64(r *row) error {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(r.text(0), "="))
	if err != nil {
		return fmt.Errorf("FROM_BASE64 cannot decode %s: it is not base64", text.Excerpt(r.bytes(0)))
	}
	return r.putFound(text.View(decoded), true)
}
