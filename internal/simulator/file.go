package simulator

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/simulator/capacity"
)

// thumbnailBytes is how much of an image stands in for its thumbnail.
const thumbnailBytes = 48

// isFile reports whether c holds a file or an image. Its text is the content in base64.
func (c *column) isFile() bool { return c.Type == File || c.Type == Image }

// fileName defines the column that the service keeps beside a file column.
func fileName(file Column) Column {
	c := readOnly(text(file.Name+"_name", file.Label+" Name", 200))
	c.attributeOf = file.Name
	return c
}

// planFile plans the upload, download or removal of what a row holds in a file or image column.
func planFile(op *operation, at reference, c *column, rest []string) error {
	r := op.request
	if err := r.options.allow("x-ms-file-name", "size"); err != nil {
		return err
	}
	content, name := cell{column: c, null: true}, cell{column: at.table.byName[c.Name+"_name"], null: true}
	switch {
	case r.method == http.MethodGet && slices.Equal(rest, []string{"$value"}):
		op.name = "Download"
		op.answer = func(tx *txn) (*reply, error) { return tx.download(at, c, r.options["size"] == "full") }
		return nil
	case len(rest) > 0:
		return noSegment(rest[0])
	case r.method == http.MethodPatch:
		if _, err := mediaType(r.header, "application/octet-stream"); err != nil {
			return err
		}
		name.text, name.null = cmp.Or(r.header.Get("x-ms-file-name"), r.options["x-ms-file-name"]), false
		if name.text == "" {
			return badArgument.errorf("The upload needs x-ms-file-name.")
		}
		var err error
		content, err = c.acceptFile(base64.StdEncoding.EncodeToString([]byte(r.body)))
		if err != nil {
			return err
		}
	case r.method != http.MethodDelete:
		return badMethod.errorf("%s is not allowed on a file.", r.method)
	}
	w := write{table: at.table, verb: update, at: at.at, cells: []cell{content}, upload: true}
	if name.column != nil {
		w.cells = append(w.cells, name)
	}
	op.name, op.cost, op.answer, op.writes = "Upload", capacity.Single, answerNothing, []write{w}
	return nil
}

func (c *column) acceptFile(text string) (cell, error) {
	v := cell{column: c, text: text}
	content, err := base64.StdEncoding.DecodeString(text)
	switch {
	case err != nil:
		return v, badPayload.errorf("The value of '%s' is not a valid Base-64 string.", c.Name)
	case c.Type == File && len(content) > c.MaxKB<<10:
		return v, attachmentSize.errorf("Attachment file size is too big.")
	case c.Type == File:
	case len(content) > c.MaxKB<<10, !strings.HasPrefix(http.DetectContentType(content), "image/"):
		return v, badImage.errorf("Error occured when processing image.")
	case !c.FullImage:
		v.text = thumbnail(text)
	}
	return v, nil
}

func thumbnail(text string) string {
	return text[:min(len(text), base64.StdEncoding.EncodedLen(thumbnailBytes))]
}

// summary is what a query gives for a file or an image.
func (c cell) summary() string {
	if c.column.Type == Image {
		return thumbnail(c.text)
	}
	return namedGUID(c.text).String()
}

func (tx *txn) download(at reference, c *column, full bool) (*reply, error) {
	r := at.table.find(at.at)
	if r == "" {
		return nil, at.table.notFound(at.at)
	}
	tx.returned++
	v := r.get(c)
	switch {
	case c.Type == File && v.null:
		return nil, idNotFound.errorf("No file attachment found for attribute: %s.", c.Name)
	case v.null, c.Type == Image && full && !c.FullImage:
		return noContent(), nil
	case c.Type == Image && !full:
		v.text = v.summary()
	}
	content, err := base64.StdEncoding.DecodeString(v.text)
	return newReply(http.StatusOK, "application/octet-stream", content), err
}
