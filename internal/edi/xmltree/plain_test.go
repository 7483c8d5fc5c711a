package xmltree

import "testing"

// FuzzParser checks the shortcuts of a Parser against Parse, which takes none.
func FuzzParser(f *testing.F) {
	f.Add(`<?xml version="1.0"?><a xmlns:p="urn:p"><b>x</b><b/><b>é &amp; ]</b><p:c/><p:c k="1"><p:c xmlns:p="urn:q"><p:c/></p:c></p:c><!--c--></a>`)
	f.Add("<a>\r\n<a xmlns='urn:a'><a></a ></a><a><![CDATA[<]]></a></a>")
	f.Add("<a><a>\xff</a></b>")
	f.Fuzz(func(t *testing.T, src string) {
		root, wantErr := Parse("", []byte(src))
		var p Parser
		for range 2 { // the second time, it has met every name
			doc, err := p.Parse([]byte(src))
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("got %v, and from Parse %v", err, wantErr)
			}
			if err != nil {
				continue
			}
			got, want := Format{}.Append(nil, doc), Format{}.Append(nil, root.doc)
			if string(got) != string(want) || len(doc.records) != len(root.doc.records) {
				t.Fatalf("got %s, and from Parse %s", got, want)
			}
			for at := range doc.records {
				if doc.name(int32(at)).ID != root.doc.name(int32(at)).ID {
					t.Fatalf("node %d has another name", at)
				}
			}
		}
	})
}
