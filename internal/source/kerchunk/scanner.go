package kerchunk

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// MaxValueSize is the size in bytes of the longest key or value in the JSON.
const MaxValueSize = 256 << 20

var errEndsEarly = errors.New("the JSON ends early")

// A scanner cuts a stream of JSON into the keys and values of its objects. encoding/json
// cannot be used for that: it refuses Python's NaN, and takes microseconds for a token.
type scanner struct {
	in *bufio.Reader
	// window is what in has buffered and the scanner has not yet used.
	window []byte
	// text is the last value, until the next call.
	text []byte
}

func newScanner(in io.Reader, bufferSize int) *scanner {
	s := &scanner{in: bufio.NewReaderSize(in, bufferSize)}
	const byteOrderMark = "\xef\xbb\xbf"
	if start, _ := s.in.Peek(len(byteOrderMark)); string(start) == byteOrderMark { // the next read reports a failure
		_, _ = s.in.Discard(len(byteOrderMark)) // they are buffered
	}
	return s
}

// fill makes the window hold at least one byte.
func (s *scanner) fill() error {
	if len(s.window) > 0 {
		return nil
	}
	if _, err := s.in.Peek(1); err == io.EOF { //nolint:errorlint // a wrapped one is a failure to read
		return errEndsEarly
	} else if err != nil {
		return err
	}
	s.window, _ = s.in.Peek(s.in.Buffered()) // they are buffered, and stay until the next Peek
	_, err := s.in.Discard(len(s.window))
	return err
}

// peek returns the next byte that is no white space.
func (s *scanner) peek() (byte, error) {
	for {
		if err := s.fill(); err != nil {
			return 0, err
		}
		if c := s.window[0]; !isSpace(c) {
			return c, nil
		}
		s.window = s.window[1:]
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// skip passes over the next byte if it is want, and reports whether it was.
func (s *scanner) skip(want byte) (bool, error) {
	c, err := s.peek()
	if err != nil || c != want {
		return false, err
	}
	s.window = s.window[1:]
	return true, nil
}

func (s *scanner) expect(want byte) error {
	found, err := s.skip(want)
	if err == nil && !found {
		err = fmt.Errorf("the JSON has %.20q where %q should be", s.window, want)
	}
	return err
}

// each calls visit for each key of an object. It must read that key's value.
func (s *scanner) each(visit func(key string) error) error {
	if err := s.expect('{'); err != nil {
		return err
	}
	if isEmpty, err := s.skip('}'); isEmpty || err != nil {
		return err
	}
	for {
		key, err := s.key()
		if err != nil {
			return err
		}
		if err := visit(key); err != nil {
			return err
		}
		if more, err := s.skip(','); err != nil {
			return err
		} else if !more {
			return s.expect('}')
		}
	}
}

func (s *scanner) key() (string, error) {
	text, err := s.value()
	if err == nil {
		text, err = unquote(text)
	}
	if err != nil {
		return "", err
	}
	return string(text), s.expect(':')
}

// value returns the text of the next value, which is not empty. It only finds the end, and
// leaves the syntax to whoever parses the text.
func (s *scanner) value() ([]byte, error) {
	if _, err := s.peek(); err != nil {
		return nil, err
	}
	s.text = s.text[:0]
	var state valueState
	for ended := false; !ended; {
		if err := s.fill(); err != nil {
			return nil, err
		}
		var n int
		n, ended = state.advance(s.window)
		if len(s.text)+n > MaxValueSize {
			return nil, fmt.Errorf("a value is longer than the limit of %d MiB", MaxValueSize>>20)
		}
		s.text, s.window = append(s.text, s.window[:n]...), s.window[n:]
	}
	if len(s.text) == 0 {
		return nil, fmt.Errorf("the JSON has %.20q where a value should be", s.window)
	}
	return s.text, nil
}

// end fails unless only white space is left. Reading that far checks a compressor's checksum.
func (s *scanner) end() error {
	_, err := s.peek()
	if errors.Is(err, errEndsEarly) {
		return nil
	} else if err == nil {
		return errors.New("other text follows the JSON")
	}
	return err
}

// A valueState says where in a value the scanner is.
type valueState struct {
	depth             int
	inString, escaped bool
}

// advance returns how many of the bytes belong to the value, and whether it ends with them.
func (v *valueState) advance(data []byte) (n int, ended bool) {
	for i, c := range data {
		switch {
		case v.escaped:
			v.escaped = false
		case v.inString && c != '"':
			v.escaped = c == '\\'
		case c == '"':
			v.inString = !v.inString
			if !v.inString && v.depth == 0 {
				return i + 1, true
			}
		case c == '{' || c == '[':
			v.depth++
		case v.depth == 0 && (c == ',' || c == '}' || c == ']' || isSpace(c)):
			return i, true
		case c == '}' || c == ']':
			v.depth--
			if v.depth == 0 {
				return i + 1, true
			}
		}
	}
	return len(data), false
}

// unquote returns the bytes of a JSON string, perhaps as a part of text.
func unquote(text []byte) ([]byte, error) {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return nil, fmt.Errorf("the JSON has %.20q where a string should be", text)
	}
	inner := text[1 : len(text)-1]
	switch escapes := bytes.Count(inner, []byte(`\`)); {
	case escapes == 0 && bytes.IndexByte(inner, '"') < 0:
		return inner, nil
	case escapes == bytes.Count(inner, []byte(`\/`)) && bytes.IndexByte(inner, '"') < 0:
		return bytes.ReplaceAll(inner, []byte(`\/`), []byte("/")), nil // as ujson spells every path
	}
	var decoded string
	err := json.Unmarshal(text, &decoded)
	return []byte(decoded), err
}
