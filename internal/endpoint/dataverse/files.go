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
	"github.com/sluice/sluice/internal/endpoint/webapi"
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
func (t *table) download(ctx context.Context, r webapi.Record, c *column) (data.Value, error) {
	// A query gives a file's id, and an image's thumbnail.
	summary := c.parse(r[c.property])
	if summary.Absent() || c.Reduced {
		return summary, nil
	}
	path := t.filePath(r.ID(t.PrimaryIdAttribute), c) + "/$value"
	isImage := c.typeName() == "Image"
	if isImage {
		path += "?size=full"
	}
	got, err := t.api.Get(ctx, path, nil)
	switch {
	case webapi.Refused(err).Code == codeNotFound: // it has been removed since the query
		return data.Value{}, nil
	case isImage && got.Status == http.StatusNoContent: // it dates from before the column kept whole images
		return summary, nil
	}
	return data.Borrow(data.Bytes, got.Body), err
}

// sendWithFiles updates the write's one row. Each file is a request of its own,
// and goes while the row is open: before its new state locks it, or after it is reopened.
func (a *attempt) sendWithFiles(ctx context.Context) error {
	var steps []func(context.Context) (wrote bool, err error)
	for _, c := range a.loaded {
		if c.isFile() {
			steps = append(steps, func(ctx context.Context) (bool, error) { return a.sendFile(ctx, c) })
		}
	}
	at := len(steps)
	if a.passages[0].reopen != nil && !a.life.locks(*a.endStatus(0)) {
		at = 0
	}
	partial := false
	for _, step := range slices.Insert(steps, at, a.sendCells) {
		wrote, err := step(ctx)
		if partial && fault.Is(err, fault.BadRow) {
			fault.As(err).Class = fault.Partial
		}
		if err != nil {
			return err
		}
		partial = partial || wrote
	}
	return nil
}

func (a *attempt) sendCells(ctx context.Context) (wrote bool, err error) {
	result, err := a.sendEach(ctx)
	if err == nil && result.Failed != nil {
		err = result.Failed[0].Err
	}
	return !a.passages[0].empty(), err
}

// sendFile uploads or removes the row's file in one column, if that is to change.
func (a *attempt) sendFile(ctx context.Context, c *column) (wrote bool, err error) {
	id, nameColumn := a.w.IDs[0], c.Name+nameSuffix
	content, name := a.cell(a.w.Rows, 0, c.Name), a.cell(a.w.Rows, 0, nameColumn)
	if content.Kind() == data.Unset && name.Absent() {
		return false, nil
	}
	// An upload sets both the content and the name, so the one that is not to change is read first.
	// A closed row may refuse any upload, so it is sent none that would change nothing.
	now, _ := a.current[id].status()
	var needed []string
	if content.Kind() == data.Unset || a.life.locks(now) {
		needed = append(needed, c.Name)
	}
	if a.has(nameColumn) && (name.Kind() == data.Unset && !content.Absent() || a.life.locks(now)) {
		needed = append(needed, nameColumn)
	}
	if needed != nil {
		rows, err := a.byID(ctx, []uuid.UUID{id}, needed)
		if err != nil {
			return false, webapi.Unsent(err)
		}
		held := rows[id]
		content, name = orIfUnset(content, held[c.Name]), orIfUnset(name, held[nameColumn])
		if needed[0] == c.Name && content.Equal(held[c.Name]) && name.Equal(held[nameColumn]) {
			return false, nil
		}
	}

	_, err = a.api.Call(ctx, a.w.User, a.fileRequest(id, c, content, name))
	if err == nil || content.Absent() && webapi.Refused(err).Code == codeNotFound {
		return true, nil
	}
	fault.As(err).Column = c.Name
	return false, err
}

func orIfUnset(v, otherwise data.Value) data.Value {
	if v.Kind() == data.Unset {
		return otherwise
	}
	return v
}

// fileRequest uploads content or, if it is null, removes what the column holds.
func (t *table) fileRequest(id uuid.UUID, c *column, content, name data.Value) webapi.Request {
	r := webapi.Request{Method: http.MethodDelete, Path: t.filePath(id, c), Header: t.writeHeader("")}
	if content.Absent() {
		return r
	}
	r.Method, r.ContentType, r.Body = http.MethodPatch, "application/octet-stream", []byte(content.Raw())
	text := cmp.Or(name.Raw(), c.Name+extensionOf(content))
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) || text != strings.TrimSpace(text) {
		r.Path += "?x-ms-file-name=" + webapi.Escape(text) // a header could not hold it
	} else {
		r.Header.Set("X-Ms-File-Name", text)
	}
	return r
}
