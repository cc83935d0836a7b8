package search

import (
	"errors"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Words yields each run of letters, digits and underscores in text, with their
// combining marks. Each word is in NFC, so text in any normalization form gives the same
// words. A byte that is not UTF-8 ends a word.
func Words(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 0; i < len(text); {
			start, separatorSize, isASCII := i, 1, true
			for i < len(text) {
				if c := text[i]; isASCIIWordByte[c] {
					i++
				} else if c < utf8.RuneSelf {
					break
				} else if r, size := utf8.DecodeRune(text[i:]); startsWord(r) || i > start && unicode.IsMark(r) {
					i += size
					isASCII = false
				} else {
					separatorSize = size
					break
				}
			}
			word := text[start:i]
			if !isASCII {
				word = norm.NFC.Bytes(word)
			}
			if len(word) > 0 && !yield(word) {
				return
			}
			i += separatorSize
		}
	}
}

var isASCIIWordByte = func() (table [256]bool) {
	for c := range rune(utf8.RuneSelf) {
		table[c] = startsWord(c)
	}
	return table
}()

// startsWord reports whether r is a word character for grep -w in a UTF-8 locale, where
// vowel signs count as letters.
func startsWord(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Digit, unicode.Nl, unicode.Other_Alphabetic)
}

// CheckWord returns an error if text is not one word, and so can never be found.
func CheckWord(text string) error {
	first, _ := utf8.DecodeRuneInString(text)
	if !startsWord(first) || strings.ContainsFunc(text, func(r rune) bool { return !startsWord(r) && !unicode.IsMark(r) }) {
		return errors.New("a word is a run of letters, digits and underscores")
	}
	return nil
}
