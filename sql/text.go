package sql

import (
	"iter"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
)

// Redact replaces each byte of every secret in text by an asterisk, so that positions stay true.
// A secret is the value after a key such as 'password', or a password or token in a URL. The text need
// not be valid SQL.
func Redact(text string) string {
	var redacted []byte // a copy, made at the first secret, as the text may be long
	edit := func() []byte {
		if redacted == nil {
			redacted = []byte(text)
		}
		return redacted
	}
	blank := func(from, to int) {
		for i := from; i < to; i++ {
			if text[i] != '\n' {
				edit()[i] = '*'
			}
		}
	}
	var previous string
	afterKey, afterOption := false, false // after a secret's key, and after any `'key' =`
	for kind, start, end := scan(text, 0); kind != endToken; kind, start, end = scan(text, end) {
		current := text[start:end]
		isQuoted := kind == stringToken || kind == quotedToken
		switch {
		case kind == hintToken:
			copy(edit()[start+len("/*+"):], Redact(current[len("/*+"):len(current)-len("*/")]))
		case afterKey && (current == "=" || current == ":" || current == "=="):
			previous = "="
			continue
		case afterKey && kind == stringToken && connector.OnlyRefersToSecrets(unquote(current)):
		case afterKey && isQuoted:
			blank(start+strings.IndexAny(current, "'\"`")+1, end-1)
		case afterKey && (previous == "=" || kind == unclosedToken):
			blank(start, end)
		default:
			findSecrets := connector.URLPasswords
			if afterOption {
				findSecrets = connector.URLSecrets
			}
			for _, span := range findSecrets(current) {
				blank(start+span[0], start+span[1])
			}
		}
		afterKey = !afterKey && isQuoted && previous != "=" && connector.IsSecret(current)
		afterOption = current == "=" && strings.HasPrefix(previous, "'")
		previous = current
	}
	if redacted == nil {
		return text
	}
	return string(redacted)
}

// OneLine replaces the comments and line breaks between the tokens of text by single spaces.
func OneLine(text string) string {
	var line strings.Builder
	previous := 0
	for kind, start, end := scan(text, 0); kind != endToken; kind, start, end = scan(text, end) {
		if start > previous && line.Len() > 0 {
			line.WriteByte(' ')
		}
		line.WriteString(text[start:end])
		previous = end
	}
	return line.String()
}

// Keywords lists the words of the language, in upper case and sorted.
func Keywords() []string { return slices.Clone(keywords) }

// KeywordSpans yields the start and end of each keyword in text, which need not be valid SQL.
func KeywordSpans(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for kind, start, end := scan(text, 0); kind != endToken; kind, start, end = scan(text, end) {
			_, isKeyword := slices.BinarySearch(keywords, strings.ToUpper(text[start:end]))
			if isKeyword && !yield(start, end) {
				return
			}
		}
	}
}

// reserved words are names only when quoted, next to a dot, or after AS.
var reserved = wordSet(`ALL AND AS BETWEEN CASE CROSS DISTINCT ELSE EXCEPT FALSE FROM GROUP HAVING IN INNER
	INTERSECT INTO IS JOIN LIKE NATURAL NOT NULL ON OR ORDER SELECT THEN TRUE UNION USING WHEN WHERE WITH`)

var keywords = slices.Sorted(strings.FieldsSeq(`ALL ALTER ANALYZE AND AS ASC BEGIN BETWEEN BIGINT BOOLEAN BY BYTES
	CASE CAST CHANGES CLOSE COLUMN CONFLICT CREATE CROSS CUMULATE CURRENT CURSOR DATABASE DATABASES DATE DAY DECIMAL
	DECLARE DEFAULT DELETE DESC DESCRIBE DESCRIPTOR DISTINCT DOUBLE DROP ELSE EMIT END ENFORCED EXCEPT EXECUTE EXISTS
	EXPLAIN FALSE FETCH FILTER FLOAT FOLLOWING FOR FROM FULL FUNCTIONS GROUP HAVING HOP HOUR IF IN INDEX INNER INSERT
	INT INTERSECT INTERVAL INTO IS JOB JOBS JOIN KEY LATERAL LEFT LIKE LIMIT MATERIALIZED METADATA MILLISECOND MINUTE
	MODIFY NATURAL NOT NULL NULLS OF OFFSET ON OR ORDER OUTER OVER OVERWRITE PARTITION PRECEDING PRIMARY QUALIFY RANGE
	RENAME RESET RIGHT ROW ROWS SECOND SELECT SESSION SET SHOW SMALLINT STATEMENT STREAM STREAMS STRING SYSTEM_TIME
	TABLE TABLES TEMPORARY THEN TIMESTAMP TIMESTAMP_LTZ TINYINT TRUE TUMBLE UNBOUNDED UNION UPDATE USE USING VALUES
	VARCHAR VIEW VIEWS WATERMARK WHEN WHERE WINDOW WITH WITHIN`))

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
