package sqlserver

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

// A script is a server that speaks just enough TDS to answer statements. It knows no SQL.
type script struct {
	// answer returns the rows of a statement. A cell is nil, an int or a string.
	answer func(statement string, args []string) [][]any
	// transact is told "begin" with the isolation level, or "end".
	transact func(what string)
}

var le = binary.LittleEndian

// connect starts the server, and returns a session with it.
func (s script) connect(t *testing.T) *conn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if socket, err := listener.Accept(); err == nil {
			defer socket.Close()
			s.serve(socket)
		}
	}()
	db, err := Locate("sqlserver://loader:x@"+listener.Addr().String()+"?database=erp&encrypt=disable", time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	c, err := db.Connect(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c.(*conn)
}

func (s script) serve(socket net.Conn) {
	const batch, call, transaction, login, prelogin = 1, 3, 14, 16, 18
	for {
		kind, body := readMessage(socket)
		var reply []byte
		switch kind {
		case prelogin:
			reply = []byte{1, 0, 6, 0, 1, 0xff, 2} // no encryption
		case login:
			reply = done([]byte{0xad, 10, 0, 1, 0x74, 0, 0, 4, 0, 16, 0, 0, 0})
		case batch:
			reply = s.reply(wide(body[le.Uint32(body):]), nil)
		case call:
			texts := parameters(body[le.Uint32(body)+6:]) // the statement, the declarations and the arguments
			reply = s.reply(texts[0], texts[2:])
		case transaction:
			reply = s.replyToTransaction(body[le.Uint32(body):])
		default:
			return
		}
		header := binary.BigEndian.AppendUint16([]byte{4, 1}, uint16(8+len(reply)))
		if _, err := socket.Write(slices.Concat(header, []byte{0, 0, 1, 0}, reply)); err != nil {
			return
		}
	}
}

// readMessage joins the packets of one message.
func readMessage(r io.Reader) (kind byte, body []byte) {
	for {
		var header [8]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return 0, nil
		}
		part, _ := io.ReadAll(io.LimitReader(r, int64(binary.BigEndian.Uint16(header[2:]))-int64(len(header))))
		body = append(body, part...)
		if last := header[1]&1 == 1; last {
			return header[0], body
		}
	}
}

// parameters reads those of sp_executesql, which are all short nvarchars.
func parameters(b []byte) (texts []string) {
	for len(b) > 0 {
		const statusAndType, sizeAndCollation = 2, 7
		b = b[1+2*int(b[0])+statusAndType+sizeAndCollation:]
		size := int(le.Uint16(b))
		texts, b = append(texts, wide(b[2:2+size])), b[2+size:]
	}
	return texts
}

func done(b []byte) []byte { return append(b, 0xfd, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0) }

func (s script) replyToTransaction(request []byte) []byte {
	const begin = 5
	if le.Uint16(request) == begin {
		s.transact(fmt.Sprint("begin ", map[byte]string{2: "read committed", 5: "snapshot"}[request[2]]))
		return done([]byte{0xe3, 11, 0, 8, 8, 1, 0, 0, 0, 0, 0, 0, 0, 0})
	}
	s.transact("end")
	return done([]byte{0xe3, 11, 0, 10, 0, 8, 1, 0, 0, 0, 0, 0, 0, 0})
}

// reply gives each column the type of its first cell: bigint, unless that is a string.
func (s script) reply(statement string, args []string) []byte {
	var rows [][]any
	switch {
	case statement == sessionQuery:
		rows = [][]any{{1, "", "erp"}}
	case !strings.HasPrefix(statement, "SET XACT_ABORT"): // the session's settings
		rows = s.answer(statement, args)
	}
	if rows == nil {
		return done(nil)
	}
	b := le.AppendUint16([]byte{0x81}, uint16(len(rows[0])))
	for _, cell := range rows[0] {
		b = append(b, 0, 0, 0, 0, 1, 0) // no user type; nullable
		if _, isText := cell.(string); isText {
			b = append(b, 0xe7, 0x40, 0x1f, 9, 4, 0xd0, 0, 0x34, 0)
		} else {
			b = append(b, 0x26, 8, 0)
		}
	}
	for _, row := range rows {
		b = append(b, 0xd1)
		for _, cell := range row {
			switch v := cell.(type) {
			case string:
				units := utf16.Encode([]rune(v))
				b, _ = binary.Append(le.AppendUint16(b, uint16(2*len(units))), le, units) // they are of one size
			case int:
				b = le.AppendUint64(append(b, 8), uint64(v))
			default:
				b = append(b, 0)
			}
		}
	}
	return done(b)
}
