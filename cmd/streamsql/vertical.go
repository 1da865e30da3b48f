package main

import (
	"fmt"
	"strings"
)

// appendVertical draws a row with one field a line, under a rule that has its number. Nothing is cut.
func (l *layout) appendVertical(dst []byte, number int, row []string) []byte {
	const ruleWidth = 24
	nameWidth := 0
	for _, name := range l.names {
		nameWidth = max(nameWidth, min(widthOf(name), longestPadding))
	}
	title := fmt.Sprintf("── row %d ", number)
	dst = append(dst, title+strings.Repeat("─", max(ruleWidth-widthOf(title), 2))+"\n"...)
	for i, name := range l.names {
		dst = append(dst, name+strings.Repeat(" ", max(nameWidth-widthOf(name), 0))+" │"...)
		if row[i] != "" {
			dst = append(dst, " "+l.coloured(i, row[i])...)
		}
		dst = append(dst, '\n')
	}
	return dst
}
