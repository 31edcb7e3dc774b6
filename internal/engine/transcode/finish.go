package transcode

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Finish stores the metadata in dest, consolidated too, and the root's last.
// Call it once every part has been written.
func (p *Plan) Finish(ctx context.Context, dest store.Dir) error {
	for _, key := range p.files {
		file, err := store.Stat(ctx, p.source, key)
		if err == nil {
			err = putFile(ctx, dest, key, file)
		}
		if err != nil {
			return err
		}
	}
	return p.eachDocument(ctx, func(ctx context.Context, key string, document []byte) error {
		return store.PutBytes(ctx, dest, key, store.Condition{}, document)
	})
}

// VerifyMetadata checks that dest has what [Plan.Finish] stores.
func (p *Plan) VerifyMetadata(ctx context.Context, dest store.Dir) error {
	return p.eachDocument(ctx, func(ctx context.Context, key string, document []byte) error {
		_, stored, err := store.ReadFile(ctx, dest, key, meta.MaxDocumentSize)
		if err == nil && !bytes.Equal(stored, document) {
			err = fmt.Errorf("%s differs", key)
		}
		return err
	})
}

// eachDocument visits the target's metadata documents, the root's last, so that the
// store does not open before all the others exist.
func (p *Plan) eachDocument(ctx context.Context, visit func(ctx context.Context, key string, document []byte) error) error {
	visitNode := func(ctx context.Context, at string) error {
		documents, err := p.nodes[at].Documents()
		if at == "" && p.nodes[at].Group != nil && err == nil {
			var key string
			var consolidated []byte
			key, consolidated, err = meta.Consolidate(p.nodes)
			documents[key] = consolidated
		}
		for _, key := range meta.DocumentKeys() {
			if document, found := documents[key]; found && err == nil {
				err = visit(ctx, store.Join(at, key), document)
			}
		}
		return err
	}
	below := slices.DeleteFunc(slices.Collect(maps.Keys(p.nodes)), func(at string) bool { return at == "" })
	if err := parallel.Slice(ctx, parallel.Requests, below, visitNode); err != nil {
		return err
	}
	return visitNode(ctx, "")
}
