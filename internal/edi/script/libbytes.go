package script

import (
	"encoding/base64"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/edi/script/dotnet"
)

// addBytes defines UTF-8, Base64 and numbers in other bases.
func (l library) addBytes() {
	l.addConstant("Encoding.UTF8", Value{typ: encodingType})
	l.add("byte[] Encoding.GetBytes(string)", func(c invocation) Value { return c.bytesValue([]byte(c.text(1))) })
	l.add("string Encoding.GetString(byte[])", func(c invocation) Value {
		b := c.bytes(1)
		if !utf8.Valid(b) {
			stop("the script reads bytes as UTF-8 that are not")
		}
		return c.made(string(b))
	})
	l.add("static string Convert.ToBase64String(byte[])", func(c invocation) Value { return c.made(base64.StdEncoding.EncodeToString(c.bytes(0))) })
	l.add("static byte[] Convert.FromBase64String(string)", func(c invocation) Value {
		b, err := base64.StdEncoding.DecodeString(strings.NewReplacer(" ", "", "\t", "").Replace(c.text(0)))
		if err != nil {
			throw("FormatException", "The input is not a valid Base-64 string.")
		}
		return c.bytesValue(b)
	})
	for _, t := range []*class{byteType, intType, longType} {
		l.add("static string Convert.ToString("+t.name+", int)", func(c invocation) Value {
			if c.base() == 10 {
				return TextValue(c.args[0].format(""))
			}
			return TextValue(strconv.FormatUint(uint64(c.args[0].n)<<(64-t.bits)>>(64-t.bits), c.base()))
		})
		l.add("static "+t.name+" Convert.To"+t.systemName()+"(string, int)", invocation.parseInBase)
	}
}

func (c invocation) bytes(i int) (b []byte) {
	for _, item := range c.args[i].required().collection().items {
		b = append(b, byte(item.n))
	}
	c.step(len(b))
	return b
}

func (c invocation) bytesValue(b []byte) Value {
	items := c.items(len(b))
	for i := range b {
		items[i] = Value{typ: byteType, n: int64(b[i])}
	}
	return listValue(c.typ, items)
}

func (c invocation) base() int {
	base := c.int(1)
	if base != 2 && base != 8 && base != 10 && base != 16 {
		throw("ArgumentException", "Invalid Base.")
	}
	return base
}

func (c invocation) parseInBase() Value {
	if c.args[0].isNull() {
		return c.typ.zero()
	}
	text := strings.ToLower(c.text(0))
	checkRange(text != "")
	if c.base() == 10 {
		return must(parseAs(c.typ, text, int64(dotnet.LeadingSign)))
	}
	if text[0] == '-' {
		throw("ArgumentException", "String cannot contain a minus sign if the base is not 10.")
	}
	text = strings.TrimPrefix(text, "+")
	if c.base() == 16 {
		text = strings.TrimPrefix(text, "0x")
	}
	n, err := strconv.ParseUint(text, c.base(), c.typ.bits)
	switch {
	case err != nil && n != 0:
		panic(failure{dotnet.Overflow(c.typ.systemName())})
	case err != nil:
		panic(failure{dotnet.ErrFormat})
	}
	return wholeValue(c.typ, int64(n))
}
