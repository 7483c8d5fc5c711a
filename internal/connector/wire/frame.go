package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/zstd"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

// The limits of a frame. A batch of rows is about a megabyte and a write at most
// 24, so only a single huge row comes near them.
const (
	MaxFrame = 128 << 20 // bytes, compressed or not
	maxCells = 8 << 20   // counting each row's origin as one
	// maxColumns is above what any of the databases allows in a row.
	maxColumns = 1 << 15
)

// A frame is a length of four bytes, and then that many of zstd. They hold the
// length of a header, the header in JSON, and perhaps a batch, column by column.
type frame struct {
	header
	rows *data.Batch
}

type header struct {
	// Call and Target are in a request, the first frame of a stream.
	Call   string `json:",omitzero"`
	Target Target `json:",omitzero"`
	// End is in the last of the replies, which has Failure in place of Body.
	End     bool            `json:",omitzero"`
	Failure *Failure        `json:",omitzero"`
	Body    json.RawMessage `json:",omitzero"`
	// Notice is alone in its frame, which may come before any reply. It says what the call waits for.
	Notice string `json:",omitzero"`
}

// A Target is one of a connector's connections, as one user of it has it open.
type Target struct {
	Visit      uuid.UUID
	Connection string
	// Database is what Enter said of the connection, which must still hold. It is empty until then.
	Database string `json:",omitzero"`
	// Timeout is the job's, for the database. 0 is the default.
	Timeout time.Duration `json:",omitzero"`
}

// ErrMalformed is in every error that blames what the other end sent.
var ErrMalformed = errors.New("malformed frame")

// Malformedf returns an [ErrMalformed] with its reason.
func Malformedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

var errTooLarge = fmt.Errorf("a row is larger than the limit of %d MB that a connector carries", MaxFrame>>20)

// The options are constant and valid, so these cannot fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxFrame))
		return d
	})
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (f frame) encode() ([]byte, error) {
	head, err := json.Marshal(f.header)
	if err != nil {
		return nil, err
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = append(binary.BigEndian.AppendUint32((*buf)[:0], uint32(len(head))), head...)
	if f.rows != nil {
		*buf = appendBatch(*buf, f.rows)
	}
	// What does not compress grows a little.
	if len(*buf) > MaxFrame-MaxFrame>>8 || f.rows != nil && f.rows.Len()*(len(f.rows.Cols)+1) > maxCells {
		return nil, &fault.Error{Class: fault.TooLarge, Msg: errTooLarge.Error()}
	}
	out := compressor().EncodeAll(*buf, make([]byte, 4, 4+len(*buf)/4))
	binary.BigEndian.PutUint32(out, uint32(len(out)-4))
	return out, nil
}

// appendBatch keeps like values together, which is what makes them compress.
func appendBatch(b []byte, rows *data.Batch) []byte {
	b = binary.BigEndian.AppendUint32(b, uint32(rows.Len()))
	b = binary.BigEndian.AppendUint32(b, uint32(len(rows.Cols)))
	var line int64
	for _, origin := range rows.Origins {
		b, line = binary.AppendVarint(b, origin.Line-line), origin.Line
	}
	for c := range rows.Cols {
		for i := range rows.Len() {
			b = data.AppendValue(b, rows.Cols[c].At(i))
		}
	}
	return b
}

func readFrame(r io.Reader) (frame, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return frame{}, err
	}
	size := int64(binary.BigEndian.Uint32(prefix[:]))
	if size > MaxFrame {
		return frame{}, Malformedf("%d bytes, and the limit is %d MB", size, MaxFrame>>20)
	}
	// Memory is spent on bytes that arrive, not on those that are promised.
	packed := bytes.NewBuffer(make([]byte, 0, min(size, 1<<20)+bytes.MinRead))
	if _, err := io.CopyN(packed, r, size); err != nil {
		return frame{}, err
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	var err error
	if *buf, err = decompressor().DecodeAll(packed.Bytes(), (*buf)[:0]); err != nil {
		return frame{}, Malformedf("%v", err)
	}
	return decodeFrame(*buf)
}

// decodeFrame returns a frame that shares no memory with b.
func decodeFrame(b []byte) (f frame, err error) {
	if len(b) < 4 || int64(binary.BigEndian.Uint32(b)) > int64(len(b)-4) {
		return f, Malformedf("its header is cut short")
	}
	end := 4 + int(binary.BigEndian.Uint32(b))
	if json.Unmarshal(b[4:end], &f.header) != nil {
		return f, Malformedf("its header cannot be read")
	}
	if len(b) > end {
		f.rows, err = decodeBatch(b[end:])
	}
	return f, err
}

func decodeBatch(b []byte) (*data.Batch, error) {
	if len(b) < 8 {
		return nil, Malformedf("its rows are cut short")
	}
	rows, columns := int64(binary.BigEndian.Uint32(b)), int64(binary.BigEndian.Uint32(b[4:]))
	b = b[8:]
	// Each cell takes at least a byte.
	if columns > maxColumns || rows*(columns+1) > min(maxCells, int64(len(b))) {
		return nil, Malformedf("it claims %d rows of %d columns", rows, columns)
	}
	batch := &data.Batch{Cols: make([]data.Column, columns), Origins: make([]data.Origin, rows)}
	var line int64
	for i := range batch.Origins {
		step, n := binary.Varint(b)
		if n <= 0 {
			return nil, Malformedf("its row numbers cannot be read")
		}
		line, b = line+step, b[n:]
		batch.Origins[i].Line = line
	}
	cells := make([]data.Value, rows)
	for c := range batch.Cols {
		var err error
		if b, err = data.DecodeRow(cells, b); err != nil {
			return nil, Malformedf("column %d cannot be read", c+1)
		}
		size := 0
		for _, v := range cells {
			size += len(v.Raw())
			if !v.Valid() {
				return nil, Malformedf("column %d holds an invalid %s", c+1, v.Kind())
			}
		}
		batch.Cols[c].Grow(len(cells), size)
		for _, v := range cells {
			batch.Cols[c].Append(v)
		}
	}
	if len(b) > 0 {
		return nil, Malformedf("it goes on after its rows")
	}
	return batch, nil
}
