package gcs

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/zarrfs/zarrfs/store/internal/objects"
)

const (
	statusResumeIncomplete = 308
	statusUploadCancelled  = 499
)

// resource is what the JSON API says, and is told, about an object.
type resource struct {
	Name       string            `json:"name"`
	Generation string            `json:"generation,omitempty"`
	CRC32C     string            `json:"crc32c,omitempty"`
	Metadata   map[string]string `json:"metadata,omitempty"`
}

func describe(w objects.Write, checksum string) ([]byte, error) {
	return json.Marshal(resource{Name: w.Key, CRC32C: checksum, Metadata: map[string]string{objects.WriteIDName: w.ID}})
}

// extendCRC adds body to a checksum without moving its position.
func extendCRC(sum uint32, body *io.SectionReader) (uint32, error) {
	block := make([]byte, min(body.Size(), 64<<10))
	for offset := int64(0); offset < body.Size(); offset += int64(len(block)) {
		n, err := body.ReadAt(block, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		sum = crc32.Update(sum, crc32.MakeTable(crc32.Castagnoli), block[:n])
	}
	return sum, nil
}

func inMemory(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func formatCRC(sum uint32) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}

// confirm checks that the stored object is the one that was sent.
func confirm(response *http.Response, checksum string) error {
	var stored resource
	if err := decode(response, &stored); err != nil {
		return err
	}
	if stored.CRC32C != checksum {
		return fmt.Errorf("the server stored other bytes than were sent: CRC32C %q, want %q", stored.CRC32C, checksum)
	}
	return nil
}

// Stamp reads the object's JSON resource, because a download carries no user metadata.
func (b *bucket) Stamp(ctx context.Context, key string) (objects.Stamp, error) {
	response, err := b.do(ctx, http.MethodGet, b.url("", key, nil), nil, nil) //nolint:bodyclose // decode does
	if err != nil {
		return objects.Stamp{}, b.explain(ctx, err)
	}
	var stored resource
	err = decode(response, &stored)
	return objects.Stamp{Tag: stored.Generation, WriteID: stored.Metadata[objects.WriteIDName]}, err
}

// Limits bounds a put, which is built in memory. Parts may be of any number.
func (*bucket) Limits() objects.Limits { return objects.Limits{RequestSize: 64 << 20} }

func (b *bucket) Put(ctx context.Context, w objects.Write, data *io.SectionReader) error {
	sum, err := extendCRC(0, data)
	if err != nil {
		return err
	}
	checksum := formatCRC(sum)
	description, err := describe(w, checksum)
	if err != nil {
		return err
	}
	var body bytes.Buffer
	body.Grow(int(data.Size()) + len(description) + 512)
	form := multipart.NewWriter(&body)
	for _, part := range []struct {
		kind    string
		content io.Reader
	}{{"application/json", bytes.NewReader(description)}, {"application/octet-stream", data}} {
		field, _ := form.CreatePart(textproto.MIMEHeader{"Content-Type": {part.kind}}) // writing to a buffer cannot fail
		if _, err := io.Copy(field, part.content); err != nil {
			return err
		}
	}
	_ = form.Close()
	query := conditions(w)
	query.Set("uploadType", "multipart")
	header := http.Header{"Content-Type": {"multipart/related; boundary=" + form.Boundary()}}
	response, err := b.do(ctx, http.MethodPost, b.url("/upload", "", query), header, inMemory(body.Bytes())) //nolint:bodyclose // confirm does
	if err != nil {
		return err
	}
	return confirm(response, checksum)
}

func (b *bucket) Delete(ctx context.Context, w objects.Write) error {
	response, err := b.do(ctx, http.MethodDelete, b.url("", w.Key, conditions(w)), nil, nil) //nolint:bodyclose // Discard does
	if err != nil {
		return b.explain(ctx, err)
	}
	objects.Discard(response)
	return nil
}

func (b *bucket) Begin(ctx context.Context, w objects.Write) (objects.Upload, error) {
	description, err := describe(w, "")
	if err != nil {
		return nil, err
	}
	query := conditions(w)
	query.Set("uploadType", "resumable")
	header := http.Header{"Content-Type": {"application/json"}}
	response, err := b.do(ctx, http.MethodPost, b.url("/upload", "", query), header, inMemory(description)) //nolint:bodyclose // Discard does
	if err != nil {
		return nil, err
	}
	objects.Discard(response)
	session, err := url.Parse(response.Header.Get("Location"))
	if err != nil || session.Path == "" {
		return nil, errors.New("the server gave no address for the upload")
	}
	// Only the path and query of the server's address are used, so that the credentials go
	// to no other host than the endpoint.
	return &resumable{service: b.service, session: b.endpoint + session.RequestURI()}, nil
}

// A resumable upload takes its parts in order. The server ignores bytes that
// it has already, so a part in doubt is simply sent again.
type resumable struct {
	*service
	session string
	crc     uint32 // of the parts that the server has
}

func (*resumable) Width() int { return 1 }

func (r *resumable) put(ctx context.Context, part objects.Part, total string, header http.Header) (*http.Response, error) {
	header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", part.Offset, part.Offset+part.Body.Size()-1, total))
	return r.do(ctx, http.MethodPut, r.session, header, part.Body)
}

var errPartial = errors.New("the server kept only some of a part")

func (r *resumable) Send(ctx context.Context, part objects.Part) error {
	sum, err := extendCRC(r.crc, part.Body)
	if err != nil {
		return err
	}
	response, err := r.put(ctx, part, "*", http.Header{}) //nolint:bodyclose // Discard does
	if err != nil {
		return err
	}
	objects.Discard(response)
	if !strings.HasSuffix(response.Header.Get("Range"), fmt.Sprintf("=0-%d", part.Offset+part.Body.Size()-1)) {
		return objects.Transient(errPartial)
	}
	r.crc = sum
	return nil
}

func (r *resumable) Finish(ctx context.Context, last objects.Part) error {
	sum, err := extendCRC(r.crc, last.Body)
	if err != nil {
		return err
	}
	checksum := formatCRC(sum)
	total := fmt.Sprint(last.Offset + last.Body.Size())
	response, err := r.put(ctx, last, total, http.Header{"X-Goog-Hash": {"crc32c=" + checksum}}) //nolint:bodyclose // both ways do
	if err != nil {
		return err
	}
	if response.StatusCode == statusResumeIncomplete {
		objects.Discard(response)
		return objects.Transient(errPartial)
	}
	return confirm(response, checksum)
}

func (r *resumable) Abort(ctx context.Context) error {
	response, err := r.do(ctx, http.MethodDelete, r.session, nil, nil) //nolint:bodyclose // Discard does
	if err == nil {
		objects.Discard(response)
	}
	switch objects.StatusOf(err).Status {
	case statusUploadCancelled, http.StatusNotFound, http.StatusGone:
		return nil
	}
	return err
}
