package icetest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/klauspost/compress/zstd"
)

const (
	snapshotFile = 1
	manifestFile = 2
	repoInfoFile = 6
)

type offset = flatbuffers.UOffsetT

type node struct {
	id        []byte
	path      string
	document  []byte
	manifests []manifestRef
}

type manifestRef struct {
	id id
	// extents has the start and the stop of each axis.
	extents []uint32
}

func (r *Repository) write(key string, fileType byte, body []byte) {
	header := append(fmt.Appendf(nil, "ICE\U0001F9CACHUNK%-24s", "icetest"), r.spec, fileType)
	if r.Uncompressed {
		r.Files[key] = slices.Concat(header, []byte{0}, body)
	} else {
		r.Files[key] = zstd.EncodeTo(append(header, 1), body)
	}
}

// table builds one whose fields have the numbers of the .fbs files. A []byte is a struct.
func table(b *flatbuffers.Builder, fields ...any) offset {
	b.StartObject(len(fields))
	for number, field := range fields {
		switch field := field.(type) {
		case offset:
			b.PrependUOffsetTSlot(number, field, 0)
		case uint8:
			b.PrependUint8Slot(number, field, 0)
		case uint32:
			b.PrependUint32Slot(number, field, 0)
		case uint64:
			b.PrependUint64Slot(number, field, 0)
		case []byte:
			for _, c := range slices.Backward(field) {
				b.PrependByte(c)
			}
			b.Slot(number)
		}
	}
	return b.EndObject()
}

// numbers builds a vector whose elements have that many numbers each.
func numbers(b *flatbuffers.Builder, values []uint32, perElement int) offset {
	b.StartVector(4, len(values), 4)
	for _, value := range slices.Backward(values) {
		b.PrependUint32(value)
	}
	return b.EndVector(len(values) / perElement)
}

func finish(b *flatbuffers.Builder, root offset) []byte {
	b.FinishWithFileIdentifier(root, []byte("Ichk"))
	return b.FinishedBytes()
}

func encodeSnapshot(snapshot id, nodes []node) []byte {
	const arrayType, groupType = uint8(1), uint8(2)
	b := flatbuffers.NewBuilder(0)
	var tables []offset
	for _, n := range nodes {
		var manifests []offset
		for _, m := range n.manifests {
			manifests = append(manifests, table(b, m.id[:], numbers(b, m.extents, 2)))
		}
		nodeType, data := groupType, table(b)
		if bytes.Contains(n.document, []byte(`"shape"`)) {
			nodeType, data = arrayType, table(b, nil, nil, b.CreateVectorOfTables(manifests))
		}
		tables = append(tables, table(b, n.id, b.CreateString(n.path), b.CreateByteVector(n.document), nodeType, data))
	}
	return finish(b, table(b, snapshot[:], nil, b.CreateVectorOfTables(tables), uint64(Time.UnixMicro()), b.CreateString("a commit")))
}

// encodeManifest also writes the files of the native chunks.
func (r *Repository) encodeManifest(manifest id, array []byte, chunks []chunk) []byte {
	b := flatbuffers.NewBuilder(0)
	refs := make([]offset, len(chunks))
	for i, c := range chunks {
		index := numbers(b, c.index, 1)
		switch {
		case c.Location != "":
			var etag any
			if c.ETag != "" {
				etag = b.CreateString(c.ETag)
			}
			refs[i] = table(b, index, nil, c.Offset, c.Length, nil, b.CreateString(c.Location), etag, c.LastModified)
		case len(c.data) <= r.InlineUpTo:
			refs[i] = table(b, index, b.CreateByteVector(c.data))
		default:
			file, before := r.newID(), 0
			if r.Packed {
				before = i % 3
			}
			data := c.data
			if before > 0 {
				data = slices.Concat(make([]byte, before), data, make([]byte, before))
			}
			r.Files["chunks/"+file.String()] = data
			refs[i] = table(b, index, nil, uint64(before), uint64(len(c.data)), file[:])
		}
	}
	arrays := []offset{table(b, array, b.CreateVectorOfTables(refs))}
	return finish(b, table(b, manifest[:], b.CreateVectorOfTables(arrays)))
}

func (r *Repository) encodeRepoInfo() []byte {
	b := flatbuffers.NewBuilder(0)
	var snapshots []offset
	for _, snapshot := range r.snapshots {
		snapshots = append(snapshots, table(b, snapshot[:]))
	}
	refs := map[string][]offset{}
	for _, ref := range slices.Sorted(maps.Keys(r.refs)) {
		kind, name, _ := strings.Cut(ref, ".")
		refs[kind] = append(refs[kind], table(b, b.CreateString(name), uint32(slices.Index(r.snapshots, r.refs[ref]))))
	}
	containers := map[string]any{}
	for name, prefix := range r.Containers {
		containers[prefix] = map[string]any{"name": name, "url_prefix": prefix}
	}
	config := encodeFlexBuffer(map[string]any{"compression": map[string]any{}, "virtual_chunk_containers": containers})
	return finish(b, table(b, r.spec, b.CreateVectorOfTables(refs["tag"]), b.CreateVectorOfTables(refs["branch"]), nil,
		b.CreateVectorOfTables(snapshots), nil, nil, nil, nil, b.CreateByteVector(config)))
}

// encodeFlexBuffer encodes maps and strings, with numbers of two bytes.
func encodeFlexBuffer(root map[string]any) []byte {
	const width, stringType, mapType = 2, 5<<2 | 1, 9<<2 | 1
	var out []byte
	put := func(number int) { out = binary.LittleEndian.AppendUint16(out, uint16(number)) }
	pointTo := func(places ...int) {
		for _, at := range places {
			put(len(out) - at)
		}
	}
	var encode func(value any) (at int, packedType byte)
	encode = func(value any) (int, byte) {
		members, isMap := value.(map[string]any)
		if !isMap {
			text := value.(string)
			put(len(text))
			out = append(append(out, text...), 0)
			return len(out) - len(text) - 1, stringType
		}
		var keys, values []int
		var types []byte
		for _, key := range slices.Sorted(maps.Keys(members)) {
			keys, out = append(keys, len(out)), append(append(out, key...), 0)
			at, packedType := encode(members[key])
			values, types = append(values, at), append(types, packedType)
		}
		put(len(keys))
		keysAt := len(out)
		pointTo(keys...)
		pointTo(keysAt)
		put(width)
		put(len(values))
		at := len(out)
		pointTo(values...)
		out = append(out, types...)
		return at, mapType
	}
	at, packedType := encode(root)
	pointTo(at)
	return append(out, packedType, width)
}
