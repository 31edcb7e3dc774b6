package azure

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/objects"
)

// A block's ID is random bytes, and then two with its number. Azure has no separate
// uploads, so the random bytes are all that keeps two writers' blocks apart.
const (
	numberSize = 2
	// minIDSize leaves enough random bytes to tell apart the few who write one blob at the
	// same time, and maxIDSize is Azure's limit.
	minIDSize, maxIDSize = 4 + numberSize, 64
)

// A blockUpload stages blocks, which nobody sees, and commits them with the condition.
type blockUpload struct {
	*container
	write    objects.Write
	idPrefix []byte
	lastSent bool
}

func (c *container) Begin(ctx context.Context, w objects.Write) (objects.Upload, error) {
	prefix := make([]byte, c.blockIDSize(ctx, w.Key)-numberSize)
	_, _ = rand.Read(prefix) // it never fails
	return &blockUpload{container: c, write: w, idPrefix: prefix}, nil
}

// blockIDSize returns the size of the IDs that another program has given to blocks of
// key, perhaps in an upload that broke off. Azure refuses a block with any other size.
func (c *container) blockIDSize(ctx context.Context, key string) int {
	query := url.Values{"comp": {"blocklist"}, "blocklisttype": {"all"}}
	response, err := c.do(ctx, call{method: http.MethodGet, key: key, query: query}) //nolint:bodyclose // Discard does
	if err != nil {
		return maxIDSize // most likely there is no blob, and the first block reports any other cause
	}
	var list struct {
		Uncommitted []string `xml:"UncommittedBlocks>Block>Name"`
		Committed   []string `xml:"CommittedBlocks>Block>Name"`
	}
	_ = xml.NewDecoder(io.LimitReader(response.Body, maxListing)).Decode(&list) // one ID is enough
	objects.Discard(response)
	if ids := slices.Concat(list.Uncommitted, list.Committed); len(ids) > 0 {
		if id, err := base64.StdEncoding.DecodeString(ids[0]); err == nil && minIDSize <= len(id) && len(id) <= maxIDSize {
			return len(id)
		}
	}
	return maxIDSize
}

func (*blockUpload) Width() int { return 3 }

func (u *blockUpload) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint16(slices.Clip(u.idPrefix), uint16(number)))
}

func (u *blockUpload) Send(ctx context.Context, part objects.Part) error {
	query := url.Values{"comp": {"block"}, "blockid": {u.blockID(part.Number)}}
	return u.put(ctx, call{key: u.write.Key, query: query, header: http.Header{}, body: part.Body})
}

func (u *blockUpload) Finish(ctx context.Context, last objects.Part) error {
	if !u.lastSent {
		if err := u.Send(ctx, last); err != nil {
			return err
		}
		u.lastSent = true
	}
	list := []byte(xml.Header + "<BlockList>")
	for number := 1; number <= last.Number; number++ {
		list = fmt.Appendf(list, "<Latest>%s</Latest>", u.blockID(number))
	}
	list = append(list, "</BlockList>"...)
	body := io.NewSectionReader(bytes.NewReader(list), 0, int64(len(list)))
	err := u.put(ctx, call{key: u.write.Key, query: url.Values{"comp": {"blocklist"}}, header: commitHeader(u.write), body: body})
	if codeOf(err) == "InvalidBlockList" { // any write of a blob drops the blocks that others have staged
		return fmt.Errorf("%w while it was being uploaded", store.ErrConflict)
	}
	return err
}

// Abort has nothing to ask for. Azure drops staged blocks at the next write of the
// blob, or after a week.
func (*blockUpload) Abort(context.Context) error { return nil }
