package icechunk

import (
	"encoding/base32"
	"fmt"
	"strings"
)

// An ID names a snapshot, a manifest or a file of chunks.
type ID [12]byte

var crockford = base32.NewEncoding("0123456789ABCDEFGHJKMNPQRSTVWXYZ").WithPadding(base32.NoPadding)

func (id ID) String() string { return crockford.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	parsed, isID := parseID(string(text))
	if !isID {
		return fmt.Errorf("%.40q is no snapshot's id", text)
	}
	*id = parsed
	return nil
}

// lookalikes are the letters that Crockford's base 32 reads as digits.
var lookalikes = strings.NewReplacer("O", "0", "I", "1", "L", "1")

func parseID(text string) (id ID, isID bool) {
	text = lookalikes.Replace(strings.ToUpper(text))
	decoded, err := crockford.DecodeString(text)
	copy(id[:], decoded)
	return id, err == nil && id.String() == text
}

// A Revision is "branch.NAME", "tag.NAME" or a snapshot's id.
type Revision string

// DefaultRevision is the branch that every repository has.
const DefaultRevision Revision = branchKind + ".main"

const (
	branchKind = "branch"
	tagKind    = "tag"
)

// ParseRevision checks a revision as a user has written it.
func ParseRevision(text string) (Revision, error) {
	text = strings.TrimSpace(text)
	if id, isID := parseID(text); isID {
		return Revision(id.String()), nil
	}
	kind, name := Revision(text).split()
	if kind == branchKind || kind == tagKind {
		if name != "" {
			return Revision(text), nil
		}
		text = ""
	}
	if text == "" {
		text = "NAME"
	}
	return "", fmt.Errorf("a revision is %q, %q or the 20 characters of a snapshot's id", branchKind+"."+text, tagKind+"."+text)
}

func (r Revision) split() (kind, name string) {
	kind, name, _ = strings.Cut(string(r), ".")
	return kind, name
}
