package xslt

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/sluice/sluice/internal/edi/xmltree"
	"github.com/sluice/sluice/internal/fault"
)

// MaxSource is the size in bytes of the largest XML file that a map is applied to.
const MaxSource = 128 << 20

// A fileRunner is what Apply needs for one file, and keeps for the next.
type fileRunner struct {
	*Runner
	parser xmltree.Parser
	source []byte
}

// Apply runs the map on an XML file, and returns the result as write appends it,
// which is [Map.AppendLine] or [Map.AppendFile]. It is safe for concurrent use.
// A file that is not XML is a BadRow, like one that the map fails on.
func (m *Map) Apply(ctx context.Context, content io.Reader, write func([]byte, *xmltree.Document) []byte) (result []byte, messages []string, err error) {
	r, ok := m.idle.Get().(*fileRunner)
	if !ok {
		r = &fileRunner{Runner: m.NewRunner()}
	}
	defer m.idle.Put(r)
	buffer := bytes.NewBuffer(r.source[:0])
	_, err = buffer.ReadFrom(io.LimitReader(content, MaxSource+1))
	r.source = buffer.Bytes()
	if err != nil {
		return nil, nil, err
	}
	if len(r.source) > MaxSource {
		return nil, nil, fault.Rowf("the file is over the limit of %d MiB for a map", MaxSource>>20)
	}
	source, err := r.parser.Parse(r.source)
	if err != nil {
		bad := fault.As(err)
		return nil, nil, &fault.Error{Class: fault.BadRow, Msg: "the file cannot be read as XML", Detail: fmt.Sprintf("line %d: %s", bad.Pos.Line, bad.Msg)}
	}
	mapped, err := r.Run(ctx, source, nil)
	if err != nil {
		return nil, r.Messages, err
	}
	return write(nil, mapped), r.Messages, nil
}
