package storage

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/spill"
)

const (
	// blockBytes is how much one request carries. A blob has at most 50,000 blocks.
	blockBytes = 4 << 20
	// uploads is how many blocks of a draft may be on their way at once.
	uploads = 4
	// draftLife is how long Azure keeps blocks that are not committed, less a margin for clocks.
	draftLife = 7*24*time.Hour - time.Hour
)

// blobs is one container. A draft is the uncommitted blocks of the blob that it will become.
type blobs struct {
	client  *container.Client
	address string
}

// Close has nothing to end, since all containers share one HTTP transport.
func (*blobs) Close() error { return nil }

func (b *blobs) Address(path string) string { return b.address + "/" + path }

func (*blobs) Busy(Entry) bool { return false }

// Sweep leaves drafts to Azure, which drops them.
func (*blobs) Sweep(string, string) error { return nil }

func (b *blobs) Remove(ctx context.Context, path string) error {
	_, err := b.client.NewBlobClient(path).Delete(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil
	}
	return b.explain("delete", path, err)
}

// explain restates an error without the request's address, which may hold a signature.
func (b *blobs) explain(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	e := &fault.Error{Msg: fmt.Sprintf("cannot %s %s", verb, b.Address(path)), Err: err}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		e.Err = failed.Err
	}
	if refused, ok := errors.AsType[*azcore.ResponseError](err); ok {
		e.Err, e.Detail = nil, fmt.Sprintf("the service answered %d %s", refused.StatusCode, refused.ErrorCode)
		switch {
		case bloberror.HasCode(err, bloberror.ContainerNotFound):
			// In Msg, since the console, the log and the alerts leave out the service's own words.
			e.Msg = "the container " + b.address + " does not exist"
			e.Class, e.Fix = fault.Invalid, "check the container's name, or create it"
		case refused.StatusCode == http.StatusPreconditionFailed:
			e.Fix = "the blob changed while it was being read, so run again"
		case refused.StatusCode == http.StatusUnauthorized, refused.StatusCode == http.StatusForbidden:
			e.Fix = "check the credential, and that it may " + verb + " blobs in this container"
		}
	}
	return e
}

func (b *blobs) Glob(ctx context.Context, pattern string) (entries []Entry, err error) {
	wildcard := strings.IndexAny(pattern, "*?[")
	if wildcard < 0 {
		return b.stat(ctx, pattern)
	}
	steps := strings.Split(pattern, "/")
	for pages := b.client.NewListBlobsFlatPager(&container.ListBlobsFlatOptions{Prefix: new(pattern[:wildcard])}); pages.More(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, b.explain("list", pattern, err)
		}
		for _, item := range page.Segment.BlobItems {
			p := item.Properties
			folder := p.ResourceType != nil && *p.ResourceType == "directory" // as Data Lake Storage has them
			if !folder && slices.EqualFunc(steps, strings.Split(*item.Name, "/"), matches) {
				entries = append(entries, blobEntry(*item.Name, *p.ETag, *p.ContentLength, *p.BlobType, *p.LastModified))
			}
		}
	}
	return entries, nil
}

// stat needs no permission to list.
func (b *blobs) stat(ctx context.Context, path string) ([]Entry, error) {
	p, err := b.client.NewBlobClient(path).GetProperties(ctx, nil)
	if bloberror.HasCode(err, bloberror.BlobNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, b.explain("read", path, err)
	}
	// Data Lake Storage answers for a folder as for an empty blob.
	for name, value := range p.Metadata {
		if strings.EqualFold(name, "hdi_isfolder") && strings.EqualFold(*value, "true") {
			return nil, nil
		}
	}
	return []Entry{blobEntry(path, *p.ETag, *p.ContentLength, *p.BlobType, *p.LastModified)}, nil
}

func blobEntry(path string, tag azcore.ETag, size int64, kind blob.BlobType, modified time.Time) Entry {
	if kind == blob.BlobTypeBlockBlob {
		modified = time.Time{}
	}
	return Entry{Path: path, Version: strings.Trim(string(tag), `"`), Size: size, Modified: modified}
}

func (b *blobs) Open(e Entry) (Object, error) {
	cache, err := spill.Temp("")
	if err != nil {
		return nil, err
	}
	return &blobObject{blobs: b, entry: e, cache: cache, fetched: map[int64]bool{}}, nil
}

// A blobObject downloads each stretch once, when it is first read, into a private file.
type blobObject struct {
	blobs *blobs
	entry Entry
	cache *os.File

	mu      sync.Mutex
	fetched map[int64]bool
}

func (o *blobObject) Size() int64  { return o.entry.Size }
func (o *blobObject) Close() error { return o.cache.Close() }

// Check has nothing to add: each download names the version.
func (o *blobObject) Check() error { return nil }

func (o *blobObject) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	end := min(offset+int64(len(p)), o.entry.Size)
	for from := offset - offset%blockBytes; from < end; from += blockBytes {
		if err := o.fetch(ctx, from); err != nil {
			return 0, o.blobs.explain("read", o.entry.Path, err)
		}
	}
	return o.cache.ReadAt(p, offset)
}

func (o *blobObject) fetch(ctx context.Context, from int64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fetched[from] {
		return nil
	}
	size := min(blockBytes, o.entry.Size-from)
	response, err := o.blobs.client.NewBlobClient(o.entry.Path).DownloadStream(ctx, &blob.DownloadStreamOptions{
		Range:            blob.HTTPRange{Offset: from, Count: size},
		AccessConditions: conditions(blob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(`"` + o.entry.Version + `"`))}),
	})
	if err != nil {
		return err
	}
	body := response.NewRetryReader(ctx, nil)
	defer body.Close()
	_, err = io.CopyN(io.NewOffsetWriter(o.cache, from), body, size)
	o.fetched[from] = err == nil
	return err
}

func conditions(c blob.ModifiedAccessConditions) *blob.AccessConditions {
	return &blob.AccessConditions{ModifiedAccessConditions: &c}
}

// A blockList names the blocks of one draft. As text, it is the draft's receipt.
type blockList struct {
	begun int64 // in nanoseconds since 1970
	tag   string
	count int
}

const receiptLayout = "%d %q %d"

func (l blockList) id(block int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%016x%16.16s%08x", l.begun, l.tag, block))
}

type blobDraft struct {
	blobs   *blobs
	path    string
	blocks  blockList
	block   []byte
	ctx     context.Context
	cancel  context.CancelFunc
	staging *errgroup.Group
}

func (b *blobs) Create(ctx context.Context, path, tag string) (Draft, error) {
	d := &blobDraft{blobs: b, path: path, blocks: blockList{begun: time.Now().UnixNano(), tag: tag}}
	ctx, d.cancel = context.WithCancel(ctx)
	d.staging, d.ctx = errgroup.WithContext(ctx)
	d.staging.SetLimit(uploads)
	return d, nil
}

func (d *blobDraft) Write(p []byte) (int, error) {
	d.block = append(d.block, p...)
	if len(d.block) >= blockBytes {
		d.stage()
	}
	return len(p), context.Cause(d.ctx)
}

func (d *blobDraft) stage() {
	id, body := d.blocks.id(d.blocks.count), streaming.NopCloser(bytes.NewReader(d.block))
	d.block = nil
	d.blocks.count++
	d.staging.Go(func() error {
		_, err := d.blobs.client.NewBlockBlobClient(d.path).StageBlock(d.ctx, id, body, nil)
		return d.blobs.explain("write", d.path, err)
	})
}

func (d *blobDraft) Finish() (string, error) {
	defer d.cancel()
	if len(d.block) > 0 {
		d.stage()
	}
	return fmt.Sprintf(receiptLayout, d.blocks.begun, d.blocks.tag, d.blocks.count), d.staging.Wait()
}

func (d *blobDraft) Discard() {
	d.cancel()
	_ = d.staging.Wait() // the draft is not wanted
}

func (b *blobs) Publish(ctx context.Context, path, receipt string, replace bool) error {
	var blocks blockList
	if _, err := fmt.Sscanf(receipt, receiptLayout, &blocks.begun, &blocks.tag, &blocks.count); err != nil {
		return b.explain("write", path, err)
	}
	ids := make([]string, blocks.count)
	for i := range ids {
		ids[i] = blocks.id(i)
	}
	var options blockblob.CommitBlockListOptions
	if !replace {
		options.AccessConditions = conditions(blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)})
	}
	_, err := b.client.NewBlockBlobClient(path).CommitBlockList(ctx, ids, &options)
	// Committing uses up the blocks, so they are missing if the blob was published and then deleted.
	switch missing := bloberror.HasCode(err, bloberror.InvalidBlockList); {
	case replace:
	case missing && time.Since(time.Unix(0, blocks.begun)) > draftLife:
		return ErrExpired
	case missing, bloberror.HasCode(err, bloberror.BlobAlreadyExists, bloberror.ConditionNotMet):
		return ErrPublished
	}
	return b.explain("write", path, err)
}
