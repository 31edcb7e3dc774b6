package meta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// tokens yields each string, word, number and punctuation mark of JSON text
// with its offset. It checks nothing: that is left to [validate].
func tokens(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for start := 0; start < len(text); {
			if isSpace(text[start]) {
				start++
				continue
			}
			end := tokenEnd(text, start)
			if !yield(start, text[start:end]) {
				return
			}
			start = end
		}
	}
}

func tokenEnd(text []byte, start int) int {
	end := start + 1
	switch {
	case text[start] == '"':
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		return min(end+1, len(text))
	case !isPunctuation(text[start]):
		for end < len(text) && !isSpace(text[end]) && !isPunctuation(text[end]) {
			end++
		}
	}
	return end
}

func isSpace(c byte) bool       { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }
func isPunctuation(c byte) bool { return c == ',' || c == ':' || depthChange(c) != 0 }

func depthChange(c byte) int {
	switch c {
	case '{', '[':
		return 1
	case '}', ']':
		return -1
	}
	return 0
}

func isNonFinite(token []byte) bool {
	return string(token) == "NaN" || string(token) == "Infinity" || string(token) == "-Infinity"
}

// validate checks that text is one value of Python's JSON, within the limits.
func validate(text []byte) error {
	if len(text) > MaxDocumentSize {
		return fmt.Errorf("the document is larger than the limit of %d MiB", MaxDocumentSize>>20)
	}
	depth, hasNonFinite := 0, false
	var keys [MaxNesting + 1]int // of the object that is open at each depth
	for offset, token := range tokens(text) {
		depth = max(depth+depthChange(token[0]), 0)
		if depth > MaxNesting {
			return fmt.Errorf("the JSON nests deeper than the limit of %d", MaxNesting)
		}
		switch token[0] {
		case '{':
			keys[depth] = 0
		case ':':
			keys[depth]++
		}
		if keys[depth] > MaxKeys {
			return fmt.Errorf("an object has more keys than the limit of %d", MaxKeys)
		}
		// encoding/json would replace the bytes, and so could merge two names.
		if !utf8.Valid(token) {
			return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", lineAt(text, offset))
		}
		hasNonFinite = hasNonFinite || isNonFinite(token)
	}
	if hasNonFinite && isWellFormed(text) || !hasNonFinite && json.Valid(text) {
		return nil
	}
	return syntaxError(text)
}

// syntaxError has encoding/json explain what is wrong with text.
func syntaxError(text []byte) error {
	strict := bytes.Clone(text)
	for offset, token := range tokens(text) {
		if isNonFinite(token) {
			copy(strict[offset:], "0        "[:len(token)])
		}
	}
	err := json.Unmarshal(strict, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("invalid JSON on line %d: %w", lineAt(text, int(syntax.Offset)), err)
	}
	return err
}

func lineAt(text []byte, offset int) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }

// children yields the items of a valid list, or the keys and values of a valid
// object in turn.
func children(text []byte) iter.Seq[json.RawMessage] {
	return func(yield func(json.RawMessage) bool) {
		depth, start := 0, 0
		for offset, token := range tokens(text) {
			if depth == 1 {
				start = offset
			}
			depth += depthChange(token[0])
			end := offset + len(token)
			if depth == 1 && strings.IndexByte("{[,:", token[0]) < 0 && !yield(text[start:end:end]) {
				return
			}
		}
	}
}

// indent lays JSON out as Python's json.dumps(indent=2) does, unless that takes
// more than limit bytes.
func indent(text []byte, limit int) (indented []byte, fits bool) {
	out := make([]byte, 0, min(len(text)*2, limit))
	depth, previous := 0, byte(0)
	for _, token := range tokens(text) {
		change := depthChange(token[0])
		justOpened, closes := depthChange(previous) > 0, change < 0
		if justOpened != closes || previous == ',' {
			out = append(out, '\n')
			for range depth + min(change, 0) {
				out = append(out, "  "...)
			}
		} else if previous == ':' {
			out = append(out, ' ')
		}
		if len(out)+len(token) > limit {
			return nil, false
		}
		out = append(out, token...)
		depth, previous = depth+change, token[0]
	}
	return append(out, '\n'), true
}

// compact removes the spaces between the tokens of text, in place.
func compact(text []byte) []byte {
	out := text[:0]
	for _, token := range tokens(text) {
		out = append(out, token...)
	}
	return out
}

// escapeNonASCII rewrites JSON for zarr-python 2, which reads it as ASCII. It
// returns text itself if there is nothing to escape.
func escapeNonASCII(text []byte) []byte {
	const escapeSize = len(`\u0000`)
	size := 0
	for r := range runes(text) {
		if r < utf8.RuneSelf {
			size++
		} else {
			size += escapeSize * utf16.RuneLen(r)
		}
	}
	if size == len(text) {
		return text
	}
	out := make([]byte, 0, size)
	for r := range runes(text) {
		if r < utf8.RuneSelf {
			out = append(out, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

// runes is a range over string(text) that does not copy the text.
func runes(text []byte) iter.Seq[rune] {
	return func(yield func(rune) bool) {
		for len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			if !yield(r) {
				return
			}
			text = text[size:]
		}
	}
}

// excerpt shortens JSON for an error message.
func excerpt(text []byte) string {
	const limit = 80
	var out []byte
	for _, token := range tokens(text) {
		out = append(out, token[:min(len(token), limit+1)]...)
		if len(out) > limit {
			return strings.ToValidUTF8(string(out[:limit]), "") + "..."
		}
	}
	return string(out)
}
