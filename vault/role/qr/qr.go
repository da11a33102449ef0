// Package qr carries a handover's ticket as a QR code in a PNG image. It is apart
// from package role because its codec builds a table when a program starts.
//
// [Encode] makes an image, and [Decode] reads one. The code holds the ticket's text,
// which any scanner and any later release can read. The image's size may change.
package qr

import (
	"bytes"
	"image/png"

	goqr "github.com/piglig/go-qr"

	"github.com/oxygen-vcs/oxy/internal/errkind"
	"github.com/oxygen-vcs/oxy/vault/role"
)

// Limits on an image, which has room for a screenshot of a large display.
const (
	// MaxBytes is the size of the largest file.
	MaxBytes = 64 << 20
	// MaxPixels is the most width times height.
	MaxPixels = 1 << 25
)

// Encode returns a ticket as a PNG image.
func Encode(ticket role.Ticket) ([]byte, error) {
	const pixelsPerModule, quietZone = 8, 4
	code, err := goqr.EncodeText(ticket.String(), goqr.Quartile)
	if err != nil {
		return nil, err
	}
	return code.ToPNGBytes(goqr.NewQrCodeImgConfig(pixelsPerModule, quietZone))
}

// Decode reads the ticket in a PNG image. It does not correct a camera's perspective.
// An image that holds no code is [role.ErrInvalid].
func Decode(data []byte) (role.Ticket, error) {
	size, err := png.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return role.Ticket{}, errkind.New(role.ErrInvalid, "the image does not open: %w", err)
	}
	if len(data) > MaxBytes || int64(size.Width)*int64(size.Height) > MaxPixels {
		return role.Ticket{}, errkind.New(role.ErrInvalid, "the image has more than %d bytes or %d pixels: crop it to the QR code", MaxBytes, MaxPixels)
	}
	image, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		return role.Ticket{}, errkind.New(role.ErrInvalid, "the image does not open: %w", err)
	}
	text, err := goqr.Decode(image)
	if err != nil {
		return role.Ticket{}, errkind.New(role.ErrInvalid, "the image has no QR code that can be read: crop it to the code, or scan it and give the text")
	}
	return role.ParseTicket(text)
}
