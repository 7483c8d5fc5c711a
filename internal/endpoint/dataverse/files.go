package dataverse

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/fault"
)

const (
	// maxUpload is the most that one request can upload.
	maxUpload = 128<<20 - 1
	// nameSuffix makes the name of the column that holds a file's name.
	nameSuffix  = "_name"
	maxFileName = 200
)

// extensions has one for each kind of content that a file can be named after.
var extensions = map[string]string{
	"image/gif": ".gif", "image/jpeg": ".jpg", "image/bmp": ".bmp", "image/png": ".png",
	"application/pdf": ".pdf", "application/zip": ".zip", "text/plain": ".txt",
}

func extensionOf(content data.Value) string {
	const sniffed = 512
	head := content.Raw()[:min(len(content.Raw()), sniffed)]
	mediaType, _, _ := strings.Cut(http.DetectContentType([]byte(head)), ";")
	return extensions[mediaType]
}

// isFile reports whether the attribute is a file or image column, whose content travels in requests of its own.
func (a *attribute) isFile() bool { return a.typeName() == "File" || a.typeName() == "Image" }

func fileType(a attribute) data.Type {
	t := data.Type{Kind: data.Bytes, Length: min(cmp.Or(a.detail.MaxSizeInKB<<10, maxUpload), maxUpload)}
	if a.typeName() == "Image" {
		t.Check = checkImage
	}
	return t
}

// attachmentType is that of a file which travels inside its row, in base64. An empty one is stored as null.
func attachmentType(a attribute) data.Type {
	return data.Type{Kind: data.Bytes, Length: a.detail.MaxLength / 4 * 3, Check: func(v data.Value) (data.Value, error) {
		if v.Raw() == "" {
			return data.Value{}, nil
		}
		return v, nil
	}}
}

var errNoImage = fault.Rowf("an image column takes only GIF, JPEG, BMP or PNG")

func checkImage(v data.Value) (data.Value, error) {
	if !slices.Contains([]string{".gif", ".jpg", ".bmp", ".png"}, extensionOf(v)) {
		return v, errNoImage
	}
	return v, nil
}

// fileNameColumn returns the column beside a file column. Metadata has it as read-only, but an upload sets it.
func fileNameColumn(e entity, file column) column {
	c := newColumn(e, attribute{LogicalName: file.Name + nameSuffix, AttributeTypeName: valued{"StringType"}, IsValidForUpdate: true}, nil)
	c.nameOf, c.inBody, c.Check = file.Name, false, checkFileName
	return c
}

var errFileName = fault.Rowf("a file's name has from 1 to %d characters", maxFileName)

// checkFileName drops the folders from a path.
func checkFileName(v data.Value) (data.Value, error) {
	name := v.Raw()[strings.LastIndexAny(v.Raw(), `/\`)+1:]
	if name == "" || len(utf16.Encode([]rune(name))) > maxFileName {
		return v, errFileName
	}
	return checkText(data.TextValue(name))
}

func (t *table) filePath(id uuid.UUID, c *column) string {
	return t.EntitySetName + "(" + id.String() + ")/" + c.Name
}

// download returns what a row holds in a file or image column.
func (t *table) download(ctx context.Context, r record, c *column) (data.Value, error) {
	// A query gives a file's id, and an image's thumbnail.
	summary := c.parse(r[c.property])
	if summary.Absent() || c.Reduced {
		return summary, nil
	}
	path := t.filePath(r.id(t.PrimaryIdAttribute), c) + "/$value"
	isImage := c.typeName() == "Image"
	if isImage {
		path += "?size=full"
	}
	got, err := t.get(ctx, path, nil)
	switch {
	case refused(err).code == codeNotFound: // it has been removed since the query
		return data.Value{}, nil
	case isImage && got.status == http.StatusNoContent: // it dates from before the column kept whole images
		return summary, nil
	}
	return data.Borrow(data.Bytes, got.body), err
}

// sendFiles uploads or removes the files of the write's one row, and reports whether it changed any.
func (a *attempt) sendFiles(ctx context.Context) (changed bool, err error) {
	for _, c := range a.loaded {
		content, name := a.cell(a.w.Rows, 0, c.Name), a.cell(a.w.Rows, 0, c.Name+nameSuffix)
		if !c.isFile() || content.Kind() == data.Unset && name.Absent() {
			continue
		}
		err := a.sendFile(ctx, c, content, name)
		if err != nil {
			fault.As(err).Column = c.Name
			return changed, err
		}
		changed = true
	}
	return changed, nil
}

func (a *attempt) sendFile(ctx context.Context, c *column, content, name data.Value) error {
	id := a.w.IDs[0]
	r := request{method: http.MethodDelete, path: a.filePath(id, c), header: a.writeHeader("")}
	if content.Kind() == data.Null {
		_, err := a.call(ctx, a.w.User, r)
		if refused(err).code == codeNotFound {
			return nil
		}
		return err
	}

	// An upload sets both the content and the name, so the one that is not to change is read first.
	kept := func(column string) (data.Value, error) {
		held, err := a.reader.byID(ctx, []uuid.UUID{id}, []string{column})
		return held[id][column], unsent(err)
	}
	var err error
	if content.Kind() == data.Unset {
		content, err = kept(c.Name)
	} else if name.Absent() && a.has(c.Name+nameSuffix) {
		name, err = kept(c.Name + nameSuffix)
	}
	if err != nil || content.Absent() {
		return err
	}

	r.method, r.contentType, r.body = http.MethodPatch, "application/octet-stream", []byte(content.Raw())
	text := cmp.Or(name.Raw(), c.Name+extensionOf(content))
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || text != strings.TrimSpace(text) {
		r.path += "?x-ms-file-name=" + escape(text) // a header could not hold it
	} else {
		r.header.Set("X-Ms-File-Name", text)
	}
	_, err = a.call(ctx, a.w.User, r)
	return err
}
