package files

import (
	"bytes"
	"context"
	"encoding/hex"
	"io"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/sluice/sluice/internal/endpoint/files/storage"
)

// Size returns the number of the part's bytes.
func (p Part) Size() int64 { return p.entry.Size }

// IsChunk reports whether it is a chunk of a spool, which never changes.
func (p Part) IsChunk() bool { return chunkNumber(p.entry.Path) != 0 }

// Remove removes the part's file.
func (p Part) Remove(ctx context.Context) error { return p.store.Remove(ctx, p.entry.Path) }

// Stamp changes whenever the content may have, even if a program then sets the file's time back.
func (p Part) Stamp() string {
	if p.store != storage.Disk || p.IsChunk() {
		return p.Version
	}
	return p.Version + changeTime(p.entry.Path)
}

// HasLines reports whether each of the part's rows ends a line of its bytes.
func (p Part) HasLines(f File) bool {
	name, _ := f.formatAt(p.entry.Path)
	return p.store != nil && !p.gzip && (name == "csv" || name == "tsv" || name == "jsonl")
}

func (p Part) read(ctx context.Context, use func(io.ReaderAt) error) error {
	object, err := p.store.Open(p.entry)
	if err != nil {
		return unreadable(p.Name, err)
	}
	defer object.Close()
	if err := use(content{ctx, object}); err != nil {
		return err
	}
	return object.Check()
}

// Digest identifies the part's first bytes.
func (p Part) Digest(ctx context.Context, size int64) (string, error) {
	return p.digests.Get(strconv.FormatInt(size, 10), func() (string, error) {
		hash := xxh3.New()
		err := p.read(ctx, func(r io.ReaderAt) error {
			_, err := io.CopyBuffer(hash, io.NewSectionReader(r, 0, size), make([]byte, min(size+1, 4<<20)))
			return err
		})
		sum := hash.Sum128().Bytes()
		return hex.EncodeToString(sum[:]), err
	})
}

// Breaks reports whether a line ends just before or at that offset.
func (p Part) Breaks(ctx context.Context, at int64) (breaks bool, err error) {
	err = p.read(ctx, func(r io.ReaderAt) error {
		from := max(at-2, 0) // a character of UTF-16
		around, err := io.ReadAll(io.NewSectionReader(r, from, at-from+1))
		before := bytes.TrimRight(around[:min(int(at-from), len(around))], "\x00")
		breaks = bytes.ContainsAny(around[max(len(before)-1, 0):], "\r\n")
		return err
	})
	return breaks, err
}
