package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
)

// Version is that of the format, which docs/stored-formats.md describes.
const Version = 2

const (
	logName = "log"
	// closedName is an empty file that says that the owner has finished.
	closedName = "closed"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum continues a CRC-32C, which is the only checksum in a journal.
func Checksum(crc uint32, data []byte) uint32 { return crc32.Update(crc, castagnoli, data) }

// A Key is a key of the tree. It is percent-encoded, since JSON holds only Unicode.
type Key string

// MarshalText implements [encoding.TextMarshaler].
func (k Key) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(k)}).EscapedPath()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Key) UnmarshalText(text []byte) error {
	key, err := url.PathUnescape(string(text))
	*k = Key(key)
	return err
}

// An ID says what a [Change] changes. A later change replaces one with its ID.
type ID struct {
	Key Key `json:"key"`
	// Shard is the key of the shard that holds a chunk, and is empty for a file.
	Shard Key `json:"shard,omitempty"`
}

// A Change is a write or a deletion that is not yet in the store.
type Change struct {
	ID
	// Array and Encoding are the path of a chunk's array, and a digest of what
	// its metadata said about reading chunks.
	Array    Key    `json:"array,omitempty"`
	Encoding string `json:"encoding,omitempty"`
	// Replaces describes what the store may hold for the change to be safe.
	Replaces []string `json:"replaces,omitempty"`
	// Basis, unless zero, is what the store held around a chunk when it was staged.
	Basis Basis `json:"basis,omitzero"`
	// Content is nil for a deletion.
	Content *Content `json:"-"`
}

// A Basis describes two files of the store as "SIZE@MTIME" or "absent". Writers who
// merge their chunks into a shard leave the array's metadata alone, and those who edit
// that leave the shards alone. If both files have changed, the array was overwritten.
type Basis struct {
	Metadata string `json:"metadata"`
	Shard    string `json:"shard"`
}

// A record is one line of the log. Exactly one of its first fields is set.
type record struct {
	Version int           `json:"zarrfs_journal,omitempty"`
	Set     *Change       `json:"set,omitempty"`
	Done    *ID           `json:"done,omitempty"`
	Synced  int64         `json:"synced,omitempty"`
	Notice  *noticeRecord `json:"notice,omitempty"`

	Source Key    `json:"source,omitempty"`
	Server string `json:"server,omitempty"`
	Data   *data  `json:"data,omitempty"`
}

type noticeRecord struct {
	Dir   Key         `json:"dir"`
	State NoticeState `json:"state,omitempty"`
}

type data struct {
	Size    int64    `json:"size"`
	CRC     uint32   `json:"crc32c"`
	Extents []extent `json:"extents"`
}

func setRecord(change *Change) record {
	r := record{Set: change}
	if c := change.Content; c != nil {
		r.Data = &data{c.size, c.crc, c.extents}
	}
	return r
}

func (r record) appendTo(log []byte) []byte {
	text, _ := json.Marshal(r) // it holds nothing that can fail
	return fmt.Appendf(log, "%08x %s\n", Checksum(0, text), text)
}

func parseRecord(line []byte) (r record, err error) {
	sum, text, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
	if string(sum) != fmt.Sprintf("%08x", Checksum(0, text)) {
		return r, errors.New("wrong checksum")
	}
	return r, json.Unmarshal(text, &r)
}
