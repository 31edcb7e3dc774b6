package meta

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// An Object is a JSON object that keeps its keys in order and its values as
// they were written. The zero value is empty and ready to use. As with a map,
// copies share their contents: [Object.Clone] one before changing it.
type Object struct{ members *members }

// indexFrom is the number of keys from which an object has an index. Most have
// fewer, and a map each would triple the memory of consolidated metadata.
const indexFrom = 16

type members struct {
	list  []member
	index map[string]int // positions in list, or nil
}

type member struct {
	key  string
	text json.RawMessage
}

// find returns the position of key in the list, or -1.
func (m *members) find(key string) int {
	if m == nil {
		return -1
	}
	if m.index == nil {
		return slices.IndexFunc(m.list, func(other member) bool { return other.key == key })
	}
	if at, found := m.index[key]; found {
		return at
	}
	return -1
}

func (m *members) reindex() {
	m.index = nil
	if len(m.list) < indexFrom {
		return
	}
	m.index = make(map[string]int, len(m.list))
	for at, member := range m.list {
		m.index[member.key] = at
	}
}

// ParseObject parses a JSON object, which may follow a byte order mark. The
// last of a repeated key wins. The result refers to text, which must not change.
func ParseObject(text []byte) (Object, error) {
	var object Object
	err := Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &object)
	return object, err
}

// splitObject takes apart an object that is known to be valid.
func splitObject(text []byte) Object {
	var object Object
	var key []byte
	for child := range children(text) {
		if key == nil {
			key = child
			continue
		}
		object.setRaw(unquoteKey(key), child)
		key = nil
	}
	return object
}

// escapes captures a surrogate pair or another escape, or else a lone surrogate.
var escapes = regexp.MustCompile(`(?i)(\\ud[89ab]..\\ud[c-f]..|\\[^u])|(\\)(ud[89a-f]..)`)

// unquoteKey spells lone surrogates out. As U+FFFD they could merge two keys.
func unquoteKey(text []byte) string {
	key := unquote(text)
	if strings.ContainsRune(key, utf8.RuneError) {
		key = unquote(escapes.ReplaceAll(text, []byte("$1$2$2$3")))
	}
	return key
}

// Len returns the number of keys.
func (o Object) Len() int {
	if o.members == nil {
		return 0
	}
	return len(o.members.list)
}

// Get returns the JSON text of a key's value.
func (o Object) Get(key string) (json.RawMessage, bool) {
	at := o.members.find(key)
	if at < 0 {
		return nil, false
	}
	return o.members.list[at].text, true
}

// TextSize returns about how many bytes the object takes as JSON, without
// encoding it.
func (o Object) TextSize() int {
	size := len("{}")
	for key, text := range o.All() {
		size += len(key) + len(text) + len(`"":,`)
	}
	return size
}

// Has reports whether key is present with a value other than null.
func (o Object) Has(key string) bool {
	value, found := o.Get(key)
	return found && string(value) != "null"
}

// Value returns a key's value as the Go data that [Unmarshal] puts in an
// interface, or nil if the key is absent.
func (o Object) Value(key string) any {
	if text, found := o.Get(key); found {
		return goValue(text)
	}
	return nil
}

// Decode stores a key's value in target, as [Unmarshal] does. If the key is
// absent or null it does nothing, so target can hold a default.
func (o Object) Decode(key string, target any) error {
	if !o.Has(key) {
		return nil
	}
	text, _ := o.Get(key)
	if err := unmarshalValid(text, target); err != nil {
		return fmt.Errorf("%q: %w", key, err)
	}
	return nil
}

// Require is like [Object.Decode], but an absent or null key is an error.
func (o Object) Require(key string, target any) error {
	if !o.Has(key) {
		return fmt.Errorf("%q is missing", key)
	}
	return o.Decode(key, target)
}

// Set gives key a value, encoded by [Marshal]. A new key goes last.
func (o *Object) Set(key string, value any) { o.setRaw(key, Marshal(value)) }

func (o *Object) setRaw(key string, text json.RawMessage) {
	if o.members == nil {
		o.members = &members{}
	}
	m := o.members
	if at := m.find(key); at >= 0 {
		m.list[at].text = text
		return
	}
	m.list = append(m.list, member{key, text})
	if m.index == nil {
		m.reindex()
	} else {
		m.index[key] = len(m.list) - 1
	}
}

// Delete removes key, if it is present.
func (o *Object) Delete(key string) {
	m := o.members
	if at := m.find(key); at >= 0 {
		// A new slice, so that a loop over All carries on undisturbed.
		m.list = slices.Concat(m.list[:at], m.list[at+1:])
		m.reindex()
	}
}

// All yields the keys in order, with the JSON text of their values.
func (o Object) All() iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		if o.members == nil {
			return
		}
		for _, member := range o.members.list {
			if value, found := o.Get(member.key); found && !yield(member.key, value) {
				return
			}
		}
	}
}

// Clone returns a copy that can be changed on its own.
func (o Object) Clone() Object {
	if o.members == nil {
		return Object{}
	}
	return Object{&members{slices.Clone(o.members.list), maps.Clone(o.members.index)}}
}

// Equal reports whether both objects have the same keys in the same order, with
// values that differ at most in spacing and in escaping non-ASCII characters.
func (o Object) Equal(other Object) bool {
	return bytes.Equal(escapeNonASCII(compact(Marshal(o))), escapeNonASCII(compact(Marshal(other))))
}

// JSON returns the object as an indented document that ends in a newline.
// NaN and the infinities stay bare words. A document that would be larger than
// 8 MiB is not indented, since that can multiply its size.
func (o Object) JSON() []byte {
	const maxIndented = 8 << 20
	text := Marshal(o)
	if indented, fits := indent(text, maxIndented); fits {
		return indented
	}
	return append(text, '\n')
}

// MarshalJSON returns standard JSON, in which NaN and the infinities have
// become strings. Use [Object.JSON] to write metadata.
func (o Object) MarshalJSON() ([]byte, error) {
	var out []byte
	for _, token := range tokens(Marshal(o)) {
		if isNonFinite(token) {
			token = Marshal(string(token))
		}
		out = append(out, token...)
	}
	return out, nil
}

// UnmarshalJSON lets an Object be part of a value that encoding/json decodes.
func (o *Object) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	return Unmarshal(bytes.Clone(text), o)
}

// objectOf builds an object from keys and values in turn.
func objectOf(pairs ...any) Object {
	var object Object
	for pair := range slices.Chunk(pairs, 2) {
		object.Set(pair[0].(string), pair[1])
	}
	return object
}
